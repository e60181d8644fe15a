"""The files of `job.save` and `job.write`."""

import itertools
import json
import re
import struct
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from . import _ddp, _native, _safetensors
from .embedding import UPDATES, Embedding
from .partitioning import run_graph_program


def check_name(name: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]{0,199}", name, re.ASCII):
        raise ValueError(f"{name!r} cannot name a result; use letters, digits, and . _ + -")


def model_file(name: str, given: Any) -> Iterator[bytes]:
    """A module's state or a dict of tensors as .safetensors, with the rows of its Embeddings."""
    model = _ddp.unwrap(given)
    state = {name: model} if isinstance(model, torch.Tensor) else model
    if hasattr(model, "state_dict"):
        state = model.state_dict()
    if not isinstance(state, Mapping):
        raise TypeError(f"job.save takes a module, a tensor or a dict of them; {name} is not one")
    entries = {}
    for key, value in state.items():
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            raise TypeError(f"job.save writes dense tensors, and {name}[{key!r}] is not one")
        entries[str(key)] = _safetensors.Entry.of(value)
    for path, module in model.named_modules() if isinstance(model, torch.nn.Module) else ():
        if isinstance(module, Embedding):
            del entries[f"{path}.{UPDATES}".lstrip(".")]
            entries |= {f"{path}.{k}".lstrip("."): entry for k, entry in module._entries().items()}
    return _safetensors.encode(entries, {"format": "pt"})


def _encode_column(name: str, values: Any) -> tuple[dict[str, Any], int, bytes]:
    if not isinstance(values, torch.Tensor) and len(values) > 0 and isinstance(values[0], str):
        if not all(isinstance(text, str) for text in values):
            raise TypeError(f'{name} has both text and other values; write "" for a gap')
        texts = [text.encode() for text in values]
        lengths = struct.pack(f"<{len(texts)}Q", *map(len, texts))
        return {"name": name, "type": "text"}, len(texts), lengths + b"".join(texts)
    tensor = torch.as_tensor(values)
    if isinstance(values, list | tuple) and tensor.is_floating_point():
        tensor = torch.as_tensor(values, dtype=torch.float64)
    if tensor.dim() not in (1, 2) or tensor.is_complex():
        raise ValueError(f"{name} must have a number, a text or a vector for each row")
    kind = {torch.bool: "boolean", torch.float64: "f64"}.get(tensor.dtype)
    kind = kind or ("f32" if tensor.is_floating_point() else "i64")
    tensor = _safetensors.plain(tensor.to(_native.DTYPES[kind]))
    described: dict[str, Any] = {"name": name, "type": kind}
    if tensor.dim() == 2:
        described["width"] = tensor.size(1)
    return described, len(tensor), bytes(_native.bytes_of(tensor))


class Results:
    """One rank's files. dist-runtime/client/command/result_files.hpp says what becomes of them."""

    def __init__(self, directory: Path | None, rank: int) -> None:
        """With no directory the script runs alone, and gets a new one under out/."""
        self._directory = directory
        self._is_alone = directory is None
        self._prefix = "" if self._is_alone else f"{rank}."
        self._columns: dict[str, list[dict[str, Any]]] = {}

    @property
    def directory(self) -> Path:
        script = Path(sys.argv[0]).stem.strip("-") or "python"
        numbers = itertools.count(1)
        while self._directory is None:
            fresh = Path("out", f"{script}-{next(numbers)}").absolute()
            try:
                fresh.mkdir(parents=True)
                self._directory = fresh
            except FileExistsError:
                if not fresh.exists():
                    raise
        return self._directory

    def replace(self, name: str, pieces: Iterable[bytes]) -> None:
        draft = self.directory / f".{self._prefix}{name}"
        try:
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(self.directory / f"{self._prefix}{name}")
        finally:
            draft.unlink(missing_ok=True)

    def append_rows(self, name: str, columns: Mapping[str, Any]) -> None:
        """In the format of dist-runtime/prepare/cli/rows_to_parquet.hpp."""
        if len({column.lower() for column in columns}) < len(columns):
            raise ValueError(f"the columns {list(columns)} differ only in case, or one is 'id'")
        described, counts, data = zip(
            *itertools.starmap(_encode_column, columns.items()), strict=True
        )
        if len(set(counts)) > 1:
            raise ValueError(
                f"the columns differ in length: {dict(zip(columns, counts, strict=True))}"
            )
        if counts[0] == 0:
            return
        if self._columns.setdefault(name, list(described)) != list(described):
            raise ValueError(
                f"{name} was begun with the columns {self._columns[name]}, "
                f"and these are {list(described)}"
            )
        with (self.directory / f"{self._prefix}{name}.rows").open("ab") as file:
            file.writelines(
                [json.dumps({"rows": counts[0], "columns": described}).encode(), b"\n", *data]
            )

    def complete(self, metrics: Mapping[str, Any]) -> Path | None:
        """Does the launcher's part, for a script that runs alone. Returns the directory, if any."""
        if self._directory is None:
            return None
        for rows in self._directory.glob("*.rows"):
            run_graph_program("to-parquet", rows)
        self.replace("metrics.json", [json.dumps(metrics, indent=2).encode(), b"\n"])
        directory, self._directory, self._columns = self._directory, None, {}
        return directory
