"""Runs clang-tidy on the files, and skips each one that has passed as it is.

usage: tidy.py BUILD_DIRECTORY ENVIRONMENT FILE...

A pass is remembered in the user's cache directory, by the contents of the file and of every header
that it read, its compile command, the checks, and clang-tidy's version.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drover" / "clang-tidy"
INCLUDED = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
COUNTED = re.compile(r"^\d+ warnings? generated\.\n", re.MULTILINE)


@cache
def digest(path: str) -> str | None:
    """The hash of a file's contents, or None if it is gone. Relative paths start at the root."""
    file = ROOT / path
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def portable(text: str) -> str:
    """Without the checkout's path, so that another checkout finds the same entry."""
    return text.replace(f"{ROOT}/", "").replace(str(ROOT), ".")


class Tidy:
    def __init__(self, build: str, environment: str) -> None:
        self.build = Path(build).resolve()
        self.command = [
            "clang-tidy",
            f"-p={self.build}",
            "--quiet",
            f"--extra-arg=-isystem{environment}/include",
            "--extra-arg=-Wno-unknown-warning-option",
            "--extra-arg=-H",  # Lists the headers on stderr.
        ]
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

    def check(self, file: str) -> bool:
        result = subprocess.run([*self.command, file], capture_output=True, text=True, check=False)
        print(result.stdout + COUNTED.sub("", INCLUDED.sub("", result.stderr)), end="", flush=True)
        if result.returncode != 0:
            return False
        read = {
            portable(str((self.build / path).resolve())) for path in INCLUDED.findall(result.stderr)
        }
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
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy.check, changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
