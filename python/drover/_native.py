"""The C library in python/binding. ctypes releases the GIL for each call."""

import ctypes
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from ctypes import c_char_p, c_double, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


class DroverError(RuntimeError):
    """Drover could not do what was asked. The message says why."""


DTYPES = {
    "boolean": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

GroupCallback = ctypes.CFUNCTYPE(c_int, c_int, c_void_p, c_uint64, c_int)

_EXCEPTIONS = {1: DroverError, 2: IndexError, 3: MemoryError}
NOT_YET = 4

# Each function's arguments. Those of the first table return a status, and the others nothing.
_ptr, _u32, _u64 = c_void_p, c_uint32, c_uint64
_CHECKED: dict[str, list[Any]] = {
    "release": [],
    "graph_open": [c_char_p, _ptr],
    "graph_describe": [_ptr],
    "graph_translate": [_ptr, c_int, _u64, _ptr, _u64, _ptr],
    "graph_read": [_ptr, c_int, c_char_p, _ptr, _u64],
    "graph_fetch": [_ptr, _u64, _u64, _ptr, _u64, _ptr],
    "graph_ids": [_ptr, _u64, _ptr, _u64],
    "table_create": [_ptr, _u32, _u32, c_int, _u64, _ptr, _ptr],
    "table_pull": [_ptr, _u32, _ptr, _u64, _ptr],
    "table_assign": [_ptr, _u32, _ptr, _u64, _ptr],
    "table_push": [_ptr, _u32, _u64, c_double, _ptr, _u64, _ptr],
    "stream_open": [_ptr, c_char_p, _u64, _ptr],
    "stream_order": [_ptr, _u64, _ptr, _ptr, _ptr, _ptr],
    "stream_receive": [_ptr],
    "job_open": [c_char_p, GroupCallback, _ptr],
    "job_blame_strangers": [_ptr],
    "job_await_barrier": [_ptr, _ptr],
    "job_send": [_ptr, c_char_p],
    "job_requests": [_ptr, _ptr, _ptr],
    "job_broadcast": [_ptr, c_char_p, _u64],
    "job_send_to": [_ptr, c_char_p, _u64, c_int],
    "job_receive_from": [_ptr, _ptr, _u64, c_int],
    "job_save": [_ptr, _u64, c_int, c_char_p, _u64],
    "job_restore": [_ptr],
    "job_finish": [_ptr, c_char_p],
    "sum_gradient": [_ptr, _ptr, _u64, _ptr, _u64, _u64, _u64, _ptr],
    "dense": [_ptr, _ptr, _u64, _u64, _ptr, _u64, _u64, _ptr],
    "dense_gradient": [_ptr, _ptr, _u64, _u64, _ptr, _u64, _u64, _ptr, _ptr],
    "attend": [_ptr, _u64, _u64, _ptr],
    "attend_gradient": [_ptr, _ptr, _u64, _u64],
}
_UNCHECKED: dict[str, list[Any]] = {
    "forget_text": [],
    "graph_close": [_ptr],
    "stream_close": [_ptr],
    "buffer_close": [_ptr, c_int],
    "job_close_ports": [_ptr, c_int],
    "job_pass_on_termination": [_ptr],
    "job_show": [_ptr, c_char_p, _u64, _u64, c_int],
    "has_layer_kernels": [_ptr],
    "group_edges": [_ptr, _ptr, _u64, _u64, c_int, _ptr, _ptr],
    "count_used": [_ptr, _u64, _ptr],
    "sum": [_ptr, _ptr, _u64, _u64, _u64, _ptr],
    "score_gradient": [_ptr, _u64, _ptr, _u64, _u64, _ptr],
    "dropout": [_ptr, c_double, _u64, _u64, _u64, _ptr],
}

PACKAGE = Path(__file__).parent
_library = ctypes.CDLL(str(PACKAGE / "libdrover_python.so"), os.RTLD_LOCAL)
_library.drover_text.restype = c_void_p
_functions: dict[str, Any] = {}
for _name, _arguments in (_CHECKED | _UNCHECKED).items():
    _functions[_name] = getattr(_library, f"drover_{_name}")
    _functions[_name].argtypes = _arguments
    _functions[_name].restype = c_int if _name in _CHECKED else None


def text() -> bytes:
    """Takes what this thread's last call has left."""
    size = c_uint64()
    start = _library.drover_text(ctypes.byref(size))
    taken = bytes(view(start, size.value))
    _functions["forget_text"]()
    return taken


def call(name: str, *arguments: object) -> int | None:
    """Calls a function, and raises its failure. A tensor is passed as its address."""
    status: int | None = _functions[name](
        *[value.data_ptr() if isinstance(value, torch.Tensor) else value for value in arguments]
    )
    if status in _EXCEPTIONS:
        raise _EXCEPTIONS[status](text().decode(errors="replace"))
    return status


def ask(name: str, *arguments: object) -> bytes:
    """Calls a function, and returns its text."""
    call(name, *arguments)
    return text()


def release() -> str:
    return ask("release").decode()


def view(address: int, size: int) -> memoryview:
    """The memory at an address, which the caller must keep alive."""
    if size == 0:
        return memoryview(b"")
    # ctypes makes a class for each length, so few lengths are used.
    whole = (ctypes.c_char * (1 << size.bit_length())).from_address(address)
    return memoryview(whole).cast("B")[:size]


def bytes_of(tensor: torch.Tensor) -> memoryview:
    """The bytes of a contiguous tensor on the CPU, which the caller must keep alive."""
    return view(tensor.data_ptr(), tensor.numel() * tensor.element_size())


def on_release(owner: object, action: Callable[..., object], *arguments: object) -> None:
    """Acts when the owner is collected; but not at exit, nor in a forked process."""
    pid = os.getpid()
    finalizer: Any = weakref.finalize(owner, lambda: os.getpid() == pid and action(*arguments))
    finalizer.atexit = False


class _Worker:
    """Makes the calls that may take long, one at a time, so that Ctrl-C ends the wait for them."""

    def __init__(self) -> None:
        self._pid = 0
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

    def run(self, work: Callable[[], Result]) -> Result:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._tasks = queue.SimpleQueue()
            threading.Thread(target=self._serve, name="drover", daemon=True).start()
        future: Future[Result] = Future()
        self._tasks.put((work, future))
        return future.result()

    def _serve(self) -> None:
        while True:
            self._do(*self._tasks.get())

    @staticmethod
    def _do(work: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


_worker = _Worker()


def ask_patiently(name: str, *arguments: object) -> bytes:
    """As ask(), for a call that may wait for other hosts or for a disk."""
    return _worker.run(lambda: ask(name, *arguments))
