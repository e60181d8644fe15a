"""The wheel's commands. They are outside the package, which would import PyTorch."""

import os
import signal
import sys


def execute(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "drover", "_runtime", "bin", name)
    os.execv(program, [name, *sys.argv[1:]])


def drover() -> None:
    execute("drover")


def drover_graph() -> None:
    execute("drover-graph")
