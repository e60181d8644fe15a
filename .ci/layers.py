"""Checks that includes run one way, as docs/architecture.md draws them.

usage: layers.py FILE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, besides itself and whatever those may include.
USES = {
    "base": [],
    "dist-runtime/graph": ["base"],
    "dist-runtime/prepare": ["dist-runtime/graph"],
    "catalog": ["dist-runtime/graph"],
    "protocol": ["catalog"],
    "budget": ["protocol"],
    "supervisor": ["protocol"],
    "launcher": ["budget"],
    "dist-runtime/kernels": ["base"],
    "dist-runtime/data": ["budget", "dist-runtime/kernels"],
    "dist-runtime/client": ["dist-runtime/data"],
    "dist-runtime/train": ["dist-runtime/client"],
    "python": ["dist-runtime/client"],
}
TORCH = re.compile(r'#include (<(ATen|c10|torch)/|"drover/(?!version))')
# The runtime's libraries will be loaded into other people's programs.
PROCESS_WIDE = re.compile(
    r"\b(_exit|exit|sigaction|std::signal|mallopt)\(|process/(program|termination)\.hpp"
)
PROGRAMS = re.compile(r"(main|process/(program|termination)|train/trainer|binding/job)\.[ch]pp$")


def folder_of(path: str) -> str | None:
    return next((folder for folder in USES if path.startswith(folder + "/")), None)


def reachable(folder: str) -> set[str]:
    return {folder}.union(*map(reachable, USES[folder]))


def faults(path: str, line: str) -> Iterator[str]:
    own = folder_of(path)
    if own is None:
        if path.startswith("dist-runtime/"):
            yield "this file is in none of the runtime's six folders"
        return
    included = re.match(r'#include "(.*/.*)"', line)
    if included and not included[1].startswith("drover/"):
        other = folder_of(included[1])
        if other not in reachable(own):
            yield f"{own}/ may not include {included[1]}"
    if own != "dist-runtime/train" and TORCH.match(line):
        yield "only dist-runtime/train/ may use LibTorch"
    is_library = "dist-runtime/data" in reachable(own) and not PROGRAMS.search(path)
    if is_library and PROCESS_WIDE.search(line.split("//")[0]):
        yield "only a program's main() may act on the whole process"


def main() -> int:
    found = [
        f"{path}:{number}: {fault}"
        for path in sys.argv[1:]
        for number, line in enumerate(Path(path).read_text().splitlines(), 1)
        for fault in faults(path, line)
    ]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
