"""A port scanner for fake hosts: stranger.py STOP_FILE PID=ADDRESS...

It finds each listening port in the network namespaces of those processes, and connects to it with
nothing, with rubbish and with a flood. It prints each port, and ends when the file appears or
after three minutes.
"""

import contextlib
import os
import resource
import socket
import sys
import time
from pathlib import Path

WORDS = [b"", bytes(64), b"\x01" + bytes(63), b"GET / HTTP/1.0\r\n\r\n", os.urandom(4096)]
FLOOD = 300
MOST_OPEN = 4000


def listening(pid):
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines():
                if " 0A " in line:
                    yield int(line.split()[1].rsplit(":", 1)[1], 16)


def knock(address, port):
    connection = socket.socket()
    connection.setblocking(False)
    connection.connect_ex((address, port))
    return connection


resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_OPEN + 2 * FLOOD,) * 2)
hosts = [argument.split("=") for argument in sys.argv[2:]]
seen, held = set(), []
deadline = time.monotonic() + 180
print("ready", flush=True)
while not os.path.exists(sys.argv[1]) and time.monotonic() < deadline:
    ports = {(address, port) for pid, address in hosts for port in listening(pid) if port != 22}
    for target in ports:
        for number in range(len(WORDS) if target in seen else FLOOD):
            held.append(knock(*target))
            with contextlib.suppress(OSError):
                held[-1].send(WORDS[number % len(WORDS)])
        if target not in seen:
            print(*target, flush=True)
        while len(held) > MOST_OPEN:
            held.pop(0).close()
    seen |= ports
    time.sleep(0.02)
