"""Runs clang-tidy on the files, and skips each one that has passed as it is.

usage: tidy.py BUILD_DIRECTORY ENVIRONMENT FILE...

A pass is remembered in the user's cache directory, by the contents of the file and of every header
that it read, its compile command, the checks, and clang-tidy's version.

Headers are most of clang-tidy's work, so it reads a target's files joined into one. Clang then
compiles each alone, which finds what joining hides: a missing include, or a shadowed name. If
either finds anything, clang-tidy reads the files one by one, and only that is reported.
"""

import contextlib
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from precompiled import ROOT, Precompiled, precompile_for

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drover" / "clang-tidy"
INCLUDED = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
COUNTED = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)
# Another file's use of the name would hide that such a declaration is unused.
ALIAS = re.compile(r"^\s*(using \w*::|namespace \w+ =)", re.MULTILINE)
KERNEL_TCP = "<linux/tcp.h>"  # It cannot be read beside the C library's.
FEWEST_TO_JOIN, MOST_TO_JOIN = 2, 32


class Findings(Exception):
    pass


@cache
def digest(path: str) -> str | None:
    """The hash of a file's contents, or None if it is gone. Relative paths start at the root."""
    file = ROOT / path
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def portable(text: str) -> str:
    """Without the checkout's path, so that another checkout finds the same entry."""
    return text.replace(f"{ROOT}/", "").replace(str(ROOT), ".")


def run(command: list[str]) -> list[str]:
    """Returns the headers that it read."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise Findings(result.stdout + COUNTED.sub("", INCLUDED.sub("", result.stderr)))
    return INCLUDED.findall(result.stderr)


class Tidy:
    def __init__(self, build: str, environment: str) -> None:
        self.build = Path(build).resolve()
        # -H lists the headers on stderr.
        self.extra = [f"-isystem{environment}/include", "-Wno-unknown-warning-option", "-H"]
        self.command = ["clang-tidy", f"--config-file={ROOT}/.clang-tidy", "--quiet"]
        self.command += [f"--extra-arg={argument}" for argument in self.extra]
        version = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self.setup = [re.findall(r"version \S+", version), digest(".clang-tidy"), self.command]
        self.compiles: dict[Path, list[str]] = {}
        for entry in json.loads((self.build / "compile_commands.json").read_text()):
            self.compiles.setdefault(Path(entry["file"]).resolve(), []).append(entry["command"])

    def entry_of(self, file: str) -> Path:
        path = Path(file).resolve()
        key = json.dumps([self.setup, str(path), digest(str(path)), self.compiles.get(path)])
        return CACHE / hashlib.sha256(portable(key).encode()).hexdigest()

    def has_passed(self, file: str) -> bool:
        try:
            headers = json.loads(self.entry_of(file).read_text())
        except (FileNotFoundError, ValueError):
            return False
        return all(digest(path) == contents for path, contents in headers.items())

    def remember(self, file: str, headers: list[str]) -> None:
        read = {portable(str((self.build / path).resolve())) for path in headers}
        self.entry_of(file).write_text(json.dumps({path: digest(path) for path in read}))

    def joinable(self, files: list[str]) -> dict[str, list[list[str]]]:
        """By the compiler's options, the lists of files that can be read as one."""
        targets: dict[tuple[str, str], list[str]] = {}
        for file in sorted(files):
            commands = self.compiles.get(Path(file).resolve(), [])
            if len(commands) == 1 and KERNEL_TCP not in Path(file).read_text():
                options, _, output = commands[0].partition(" -o ")
                targets.setdefault((options, output.partition(".dir/")[0]), []).append(file)
        units: dict[str, list[list[str]]] = {}
        for (options, _), alike in targets.items():
            for unit in itertools.batched(alike, MOST_TO_JOIN):
                if len(unit) >= FEWEST_TO_JOIN:
                    units.setdefault(options, []).append(list(unit))
        return units

    def compile(self, options: str, more: list[str]) -> list[str]:
        compiler, *arguments = shlex.split(options)
        # As clang-tidy does, this finds the standard library by where the compiler is.
        arguments += ["--driver-mode=g++", "-ccc-install-dir", str(Path(compiler).parent)]
        return run(["clang-22", *arguments, *self.extra, *more])

    def tidy(self, file: str, more: list[str]) -> list[str]:
        extra = [f"--extra-arg={argument}" for argument in more]
        return run([*self.command, *extra, f"-p={self.build}", file])

    def check_joined(
        self, options: str, files: list[str], precompiled: dict[str, Future[Precompiled]]
    ) -> None:
        """Remembers those that pass."""
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
            # After an #undef, to include a header again is no duplicate.
            unit.write("#undef NEXT_FILE\n".join(Path(file).read_text() for file in files))
            unit.flush()
            try:
                run([*self.command, unit.name, "--", *shlex.split(options)[1:], "-Wno-shadow"])
            except Findings:
                print(f"clang-tidy: {files[0]} to {files[-1]} do not pass joined", flush=True)
                return
        for file in files:
            with contextlib.suppress(Findings):
                arguments, headers = precompiled[file].result()
                if ALIAS.search(Path(file).read_text()):
                    read = self.tidy(file, arguments)
                else:
                    read = self.compile(options, [*arguments, "-fsyntax-only", file])
                self.remember(file, headers + read)

    def check(self, file: str) -> bool:
        try:
            self.remember(file, self.tidy(file, []))
        except Findings as findings:
            print(findings, end="", flush=True)
            return False
        return True


def main() -> int:
    build, environment, *files = sys.argv[1:]
    CACHE.mkdir(parents=True, exist_ok=True)
    tidy = Tidy(build, environment)
    changed = [file for file in files if not tidy.has_passed(file)]
    print(
        f"clang-tidy: {len(files) - len(changed)} of {len(files)} files have passed as they are",
        flush=True,
    )
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        joined = []
        for number, (options, units) in enumerate(tidy.joinable(changed).items()):
            alike = [file for unit in units for file in unit]
            compile_ = partial(tidy.compile, options)
            precompiled = precompile_for(alike, compile_, pool, Path(folder, str(number)))
            joined += [pool.submit(tidy.check_joined, options, unit, precompiled) for unit in units]
        for one in joined:
            one.result()
        rest = [file for file in changed if not tidy.has_passed(file)]
        return 0 if all(list(pool.map(tidy.check, rest))) else 1


if __name__ == "__main__":
    sys.exit(main())
