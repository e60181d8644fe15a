"""The wheel's `drover` command. It is outside the package, which would import PyTorch."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "drover", "_runtime", "bin", "drover")
    os.execv(program, ["drover", *sys.argv[1:]])
