"""Two ranks that wait in the way that the first argument names, with Python's library alone.

The healthy ones finish once there is a file named `release`.
"""

import atexit
import ctypes
import multiprocessing
import os
import queue
import socket
import subprocess
import sys
import threading
import time
import traceback
import types

RANK = int(os.environ["RANK"])
DEADLINE = time.monotonic() + 400


def pass_time(pause=time.sleep):
    while not os.path.exists("release") and time.monotonic() < DEADLINE:
        pause(1)


def connect():
    address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    if RANK == 0:
        return socket.create_server(address).accept()[0]
    while time.monotonic() < DEADLINE:
        try:
            return socket.create_connection(address)
        except OSError:
            time.sleep(0.1)


def produce_slowly(results):
    pass_time()
    results.put(1)


def both_recv():
    peer.recv(1)


def worker_awaits_work():
    tasks, results = multiprocessing.Queue(), multiprocessing.Queue()
    multiprocessing.Process(target=tasks.get).start()
    results.get(timeout=400)


def worker_is_gone():
    results = multiprocessing.Queue()
    multiprocessing.Process(target=os._exit, args=(0,)).start()
    results.get()


def spins_on_queue():
    os.nice(19)
    state = types.SimpleNamespace(results=queue.Queue())
    while state.results.empty():
        pass


def raises():
    atexit.register(peer.recv, 1)
    raise ValueError("a bad\tbatch \x1b[2J\nand a second line")


def raises_in_nccl():
    atexit.register(peer.recv, 1)
    raise RuntimeError("NCCL error in: x\nncclInvalidUsage: y\nLast error:\nDuplicate GPU detected")


def sleeps_on_event():
    pass_time(threading.Event().wait)


def computes():
    os.nice(19)
    pass_time(lambda _: sum(range(1_000_000)))


def slow_worker():
    results = multiprocessing.Queue()
    multiprocessing.Process(target=produce_slowly, args=(results,)).start()
    results.get()


def slow_thread():
    results = queue.Queue()
    threading.Thread(target=produce_slowly, args=(results,), daemon=True).start()
    results.get()


def polls_through_queue():
    nothing = queue.Queue()
    while not os.path.exists("release") and time.monotonic() < DEADLINE:
        try:
            nothing.get(timeout=2)
        except queue.Empty:
            pass


def slow_native_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.sleep, ctypes.c_void_p(100))
    libc.pthread_join(thread, None)
    pass_time()


def slow_service():
    socket.create_connection(("127.0.0.1", 5432)).recv(1)


def slow_reader():
    pass_time()
    while peer.recv(1 << 20)[-1:] != b"!":
        continue


def catches():
    subprocess.run(
        [sys.executable, "-c", "import atexit, time; atexit.register(time.sleep, 9); 1/0"]
    )
    try:
        raise ValueError("caught")
    except ValueError:
        traceback.print_exc()
    pass_time()


def serve_slowly():
    client = socket.create_server(("127.0.0.1", 5432)).accept()[0]
    pass_time()
    client.send(b"!")


if __name__ == "__main__" and sys.argv[1] == "serve_slowly":
    serve_slowly()
elif __name__ == "__main__":
    peer = connect()
    if RANK == 1:
        globals()[sys.argv[1]]()
        peer.send(b"!")
    else:
        if sys.argv[1] == "slow_reader":
            peer.sendall(bytes(50_000_000) + b"!")
        peer.recv(1)
