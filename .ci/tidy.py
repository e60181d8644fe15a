"""Runs clang-tidy on the files, and skips each one that has passed as it is.

usage: tidy.py BUILD_DIRECTORY ENVIRONMENT FILE...

A pass is remembered in the user's cache directory, by the contents of the file and of every header
that it read, its compile command, the checks, and clang-tidy's version.

Parsing system headers is most of the work, so files that are compiled alike and read the same large
libraries share a precompiled header.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drover" / "clang-tidy"
INCLUDED = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
COUNTED = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)
STANDARD_HEADERS = """algorithm array chrono cmath deque filesystem format functional map memory
    mutex optional ranges set span string thread unordered_map variant vector""".split()
LARGE_HEADERS = """ATen/core/Tensor.h asio/awaitable.hpp asio/io_context.hpp
    asio/posix/stream_descriptor.hpp asio/steady_timer.hpp catch2/catch_test_macros.hpp
    nlohmann/json.hpp""".split()
FEWEST_TO_SHARE = 3  # Precompiling costs what two files gain.


class Prelude(NamedTuple):
    """What files have in common that can share a precompiled header."""

    options: str
    large_headers: frozenset[str]


@cache
def digest(path: str) -> str | None:
    """The hash of a file's contents, or None if it is gone. Relative paths start at the root."""
    file = ROOT / path
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


@cache
def large_headers_of(path: Path) -> frozenset[str]:
    """Those that a file includes, itself or through the project's headers."""
    names = re.findall(r'^#include [<"](.*?)[>"]', path.read_text(), re.MULTILINE)
    own = [large_headers_of(ROOT / name) for name in names if (ROOT / name).is_file()]
    return frozenset(names).intersection(LARGE_HEADERS).union(*own)


def portable(text: str) -> str:
    """Without the checkout's path, so that another checkout finds the same entry."""
    return text.replace(f"{ROOT}/", "").replace(str(ROOT), ".")


class Tidy:
    def __init__(self, build: str, environment: str) -> None:
        self.build = Path(build).resolve()
        # -H lists the headers on stderr.
        self.extra = [f"-isystem{environment}/include", "-Wno-unknown-warning-option", "-H"]
        self.command = ["clang-tidy", f"-p={self.build}", "--quiet"]
        self.command += [f"--extra-arg={argument}" for argument in self.extra]
        # clang-tidy's arguments, and the headers that are in the precompiled one.
        self.precompiled: dict[Prelude, tuple[list[str], list[str]]] = {}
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

    def preludes_of(self, file: str) -> list[Prelude]:
        """The best first. There are none unless the file has exactly one compile command."""
        commands = self.compiles.get(Path(file).resolve(), [])
        if len(commands) != 1:
            return []
        options = commands[0].partition(" -o ")[0]
        return [Prelude(options, large_headers_of(Path(file))), Prelude(options, frozenset())]

    def precompile(self, prelude: Prelude, output: Path) -> None:
        compiler, *arguments = shlex.split(prelude.options)
        header = output.with_suffix(".hpp")
        names = STANDARD_HEADERS + sorted(prelude.large_headers)
        header.write_text("".join(f"#include <{name}>\n" for name in names))
        # As clang-tidy does, this finds the standard library by where the compiler is.
        arguments += ["--driver-mode=g++", "-ccc-install-dir", str(Path(compiler).parent)]
        arguments += [*self.extra, "-fpch-instantiate-templates", "-x", "c++-header"]
        command = ["clang-22", *arguments, str(header), "-o", str(output)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(INCLUDED.sub("", result.stderr))
        use = ["--extra-arg=-include-pch", f"--extra-arg={output}"]
        self.precompiled[prelude] = use, INCLUDED.findall(result.stderr)

    def check(self, file: str) -> bool:
        found = filter(None, map(self.precompiled.get, self.preludes_of(file)))
        use, headers = next(found, ([], []))
        command = [*self.command, *use, file]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        print(result.stdout + COUNTED.sub("", INCLUDED.sub("", result.stderr)), end="", flush=True)
        if result.returncode != 0:
            return False
        paths = headers + INCLUDED.findall(result.stderr)
        read = {portable(str((self.build / path).resolve())) for path in paths}
        self.entry_of(file).write_text(json.dumps({path: digest(path) for path in read}))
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
    uses = Counter(prelude for file in changed for prelude in set(tidy.preludes_of(file)))
    shared = [prelude for prelude, count in uses.items() if count >= FEWEST_TO_SHARE]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        outputs = [Path(folder, f"{number}.pch") for number in range(len(shared))]
        list(pool.map(tidy.precompile, shared, outputs))
        passed = list(pool.map(tidy.check, changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
