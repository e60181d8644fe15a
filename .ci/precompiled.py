"""Precompiled headers, which files that are compiled alike share.

They form a tree, in which each adds to its parent the headers that all of its files include. So a
file sees no header of the project's that it does not include itself.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
STANDARD_HEADERS = """algorithm array chrono cmath deque filesystem format functional map memory
    mutex optional ranges set span string thread unordered_map variant vector""".split()
LARGE_HEADERS = """ATen/core/Tensor.h asio/awaitable.hpp asio/io_context.hpp
    asio/posix/stream_descriptor.hpp asio/steady_timer.hpp catch2/catch_test_macros.hpp
    nlohmann/json.hpp torch/csrc/autograd/custom_function.h torch/nn/module.h""".split()
LARGE_WEIGHT = 30  # Such a header takes about as long to parse as this many of the project's.
LEAST_SAVING = 60  # In the project's headers: what it takes to be worth precompiling.


class Precompiled(NamedTuple):
    arguments: list[str]
    headers: list[str]


@cache
def headers_of(path: str) -> frozenset[str]:
    """The project's headers and the large ones that a file includes, directly or not."""
    if not (ROOT / path).is_file():
        return frozenset()
    names = re.findall(r'^#include [<"](.*?)[>"]', (ROOT / path).read_text(), re.MULTILINE)
    known = [name for name in names if name in LARGE_HEADERS or (ROOT / name).is_file()]
    return frozenset(known).union(*map(headers_of, known))


def best_to_share(files: list[str], shared: frozenset[str]) -> str | None:
    """The header, beyond those shared already, that would save these files the most."""
    savings = Counter[str]()
    uses = Counter(header for file in files for header in sorted(headers_of(file) - shared))
    for header, count in uses.items():
        new = ({header} | headers_of(header)) - shared
        weight = sum(LARGE_WEIGHT if name in LARGE_HEADERS else 1 for name in new)
        savings[header] = (count - 2) * weight
    return next((name for name, saving in savings.most_common(1) if saving >= LEAST_SAVING), None)


def precompile_for(
    files: list[str],
    compile_: Callable[[list[str]], list[str]],
    pool: ThreadPoolExecutor,
    folder: Path,
) -> dict[str, Future[Precompiled]]:
    """Each file's. `compile_` takes Clang's arguments, and returns the headers that it read."""
    folder.mkdir()
    numbers = itertools.count()

    def extend(parent: Future[Precompiled], names: list[str]) -> Future[Precompiled]:
        header = folder / f"{next(numbers)}.hpp"
        header.write_text("".join(f'#include "{name}"\n' for name in names))

        def work() -> Precompiled:
            arguments, headers = parent.result()  # The pool started on that before this.
            kind = ["-fpch-instantiate-templates", "-x", "c++-header"]
            read = compile_([*arguments, *kind, str(header), "-o", f"{header}.pch"])
            return Precompiled(["-include-pch", f"{header}.pch"], headers + read)

        return pool.submit(work)

    def share(
        some: list[str], shared: frozenset[str], parent: Future[Precompiled]
    ) -> Iterator[tuple[str, Future[Precompiled]]]:
        while header := best_to_share(some, shared):
            users = [file for file in some if header in headers_of(file)]
            some = [file for file in some if file not in users]
            common = frozenset.intersection(*map(headers_of, users))
            yield from share(users, common, extend(parent, sorted(common - shared)))
        yield from ((file, parent) for file in some)

    return dict(
        share(files, frozenset(), extend(pool.submit(Precompiled, [], []), STANDARD_HEADERS))
    )
