"""Tells Drover's supervisor where this Python waits, and of an exception that ended its program.

The supervisor puts this file first in PYTHONPATH. It runs the sitecustomize that it hides, and
starts one thread, which wakes once a second. It installs no signal handler and keeps no file open.
It must run on any Python from 3.6, so annotations are quoted.

Beside it are two named pipes, which take lines of tab-separated fields:

    failures   PID, the exception
    stacks     PID, how many other threads there are, the hook's own id, the world size; and for
               one thread its id, flags, the name that it calls, and its frames, innermost first

`stacks` has a reader only while the supervisor wants an answer. python_hook.cpp reads both.
"""

import _signal
import _thread
import dis
import gc
import os
import sys
from time import sleep
from types import FrameType

HERE = os.path.dirname(__file__)
PIPE_BUF = 4096  # A line up to this long is never mixed with another process's.
PROGRAM_FRAMES = ("<module>", "_run_module_as_main")
POLLS = {"is_completed": "w", "empty": "q"}  # The flag for a loop that only asks this.
LOOKS = ("exists", "isfile", "is_file", "isdir", "listdir", "glob", "time", "monotonic", "now")
CALL_PREPARATIONS = ("PRECALL", "PUSH_NULL")


def send(pipe: str, lines: "list[list[object]]") -> None:
    descriptor = os.open(os.path.join(HERE, pipe), os.O_WRONLY | os.O_NONBLOCK)
    try:
        os.set_blocking(descriptor, True)
        for fields in lines:
            text = "\t".join(" ".join(str(field).split()) for field in [os.getpid()] + fields)
            os.write(descriptor, text.encode(errors="replace")[: PIPE_BUF - 1] + b"\n")
    finally:
        os.close(descriptor)


def outward(frame: "FrameType | None") -> "list[FrameType]":
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def running_frames() -> "dict[int, FrameType]":
    # Python 3.11 can deadlock if it collects garbage within this call.
    collecting = gc.isenabled()
    gc.disable()
    try:
        frames = sys._current_frames()
    finally:
        if collecting:
            gc.enable()
    del frames[_thread.get_ident()]
    return frames


def program_has_ended(frames: "list[FrameType]") -> bool:
    """Given the main thread's frames. It has none in an exit handler that is written in C."""
    if not frames:
        return os.path.basename(os.readlink("/proc/self/exe")).startswith("python")
    return frames[-1].f_code.co_name not in PROGRAM_FRAMES


def name_called(frame: FrameType) -> str:
    """The last attribute that the frame has looked up: "wait" within `work.wait()`."""
    name = ""
    for step in dis.get_instructions(frame.f_code):
        if step.offset > frame.f_lasti:
            break
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name = step.argval
        elif step.opname in ("BEFORE_WITH", "SETUP_WITH"):
            name = "acquire"
    return name


def enclosing_loop(frame: FrameType) -> "list[dis.Instruction]":
    steps = [s for s in dis.get_instructions(frame.f_code) if s.opname not in CALL_PREPARATIONS]
    loops = [
        (step.argval, step.offset)
        for step in steps
        if step.opcode in dis.hasjrel + dis.hasjabs and step.argval <= frame.f_lasti <= step.offset
    ]
    start, end = min(loops, key=lambda loop: loop[1] - loop[0], default=(0, -1))
    return [step for step in steps if start <= step.offset <= end]


def is_call(step: dis.Instruction) -> bool:
    return step.opname.startswith("CALL") or step.opname == "FOR_ITER"


def polling_flag(frame: FrameType) -> str:
    """For a frame in a loop such as `while not work.is_completed(): time.sleep(0.1)`."""
    body = enclosing_loop(frame)
    polls = [
        POLLS[step.argval]
        for step, following in zip(body, body[1:])
        if step.argval in tuple(POLLS) and is_call(following)
    ]
    sleeps = sum(step.argval == "sleep" for step in body)
    return polls[0] if polls and sum(map(is_call, body)) == len(polls) + sleeps else ""


def retrying_flag(frames: "list[FrameType]") -> str:
    """For a wait in the user's own loop that looks at a file or the clock when it times out."""
    for callee, frame in zip([None, *frames], frames):
        if frame.f_code.co_filename.startswith((sys.prefix + "/lib", sys.base_prefix + "/lib")):
            continue
        direct = callee is None or callee.f_code.co_name in ("get", "poll", "wait")
        return "r" if direct and any(s.argval in LOOKS for s in enclosing_loop(frame)) else ""
    return ""


def process_group() -> "tuple[int, str]":
    """The world size, and the flag for a backend whose traffic may pass no socket."""
    try:
        distributed = sys.modules["torch.distributed"]
        backends = str(distributed.get_backend())
        over_sockets = backends == "undefined" or "gloo" in backends
        return distributed.get_world_size(), "" if over_sockets else "u"
    except Exception:
        return 0, ""


def describe(frame: FrameType) -> str:
    file = "/".join(frame.f_code.co_filename.split("/")[-3:])
    return f"{frame.f_code.co_name} ({file}:{frame.f_lineno})"


def tell_stacks(main: int) -> None:
    send("stacks", [])  # Raises unless the supervisor is asking.
    threads = getattr(sys.modules.get("threading"), "_active", {})
    world_size, group_flag = process_group()
    stacks = {ident: outward(frame) for ident, frame in running_frames().items()}
    stacks.setdefault(main, [])
    common = [len(stacks), os.path.basename(os.readlink("/proc/thread-self")), world_size]
    lines: list[list[object]] = []
    for ident, frames in stacks.items():
        tid = os.getpid() if ident == main else getattr(threads.get(ident), "native_id", 0)
        flags = group_flag + "".join(polling_flag(frame) for frame in frames[:4])
        flags += retrying_flag(frames)
        if ident == main and not forked and program_has_ended(frames):
            flags += "x"
        shown = [describe(frame) for frame in frames]
        if len(shown) > 16:  # The user's own code is at the outer end.
            shown[9:-6] = ["..."]
        lines.append([*common, tid or 0, flags, name_called(frames[0]) if frames else "", *shown])
    send("stacks", lines)


def tell_failure(main: int) -> bool:
    """Debuggers and test runners set sys.last_value too, while the program goes on."""
    trace = getattr(sys, "last_traceback", None)
    if trace is None or trace.tb_frame.f_code.co_name not in PROGRAM_FRAMES:
        return False
    if not program_has_ended(outward(running_frames().get(main))):
        return False
    error = sys.last_value
    lines = str(error).strip().splitlines()
    nccl_cause = [after for line, after in zip(lines[:3], lines[1:]) if line == "Last error:"]
    send("failures", [[": ".join([type(error).__name__, *lines[:1], *nccl_cause])]])
    return True


def watch(main: int) -> None:
    failed = False
    while True:
        sleep(1)
        try:
            failed = failed or tell_failure(main)
            tell_stacks(main)
        except Exception:
            continue  # Nothing here may disturb the program.


def start_watching() -> None:
    # The thread inherits the mask, so that it never takes a signal that is meant for the program.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, range(1, 32))
    try:
        _thread.start_new_thread(watch, (_thread.get_ident(),))
    except RuntimeError:
        pass  # No thread is to be had, and then a hang only gets warnings.
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def after_fork() -> None:
    global forked
    forked = True
    start_watching()


def run_hidden_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


forked = False
start_watching()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=after_fork)
run_hidden_sitecustomize()
