"""Clients and servers for the tests of peer wait.

    peers.py serve ADDRESS ROLE       prints the address that it listens on
    peers.py call ADDRESS ROLE        connects, prints "ready", and works from the next input line
                                      to the one after; then prints its own account as JSON

An address is HOST:PORT or a path. A request is a line with the seconds that its answer is to take.
"""

import asyncio
import json
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

SLOW = b"0.4\n"
QUICK = b"0\n"
BRIEF = b"0.003\n"
PAUSE_SECONDS = 0.15

stop = threading.Event()
# The wait lies between the time that the server was told to take and the time that the client saw.
account = {"least": 0.0, "most": 0.0}


def parse(address: str) -> tuple[socket.AddressFamily, str | tuple[str, int]]:
    if address.startswith("/"):
        return socket.AF_UNIX, address
    host, _, port = address.rpartition(":")
    return socket.AF_INET6 if ":" in host else socket.AF_INET, (host.strip("[]"), int(port))


def connect(address: str) -> socket.socket:
    family, target = parse(address)
    connection = socket.socket(family)
    connection.connect(target)
    return connection


def answer(connection: socket.socket) -> None:
    for line in connection.makefile("rb"):
        time.sleep(float(line))
        connection.sendall(line)


def swallow(connection: socket.socket) -> None:
    while connection.recv(4096):
        pass


def publish(connection: socket.socket) -> None:
    while True:
        time.sleep(4 * PAUSE_SECONDS)
        connection.sendall(b"news\n")
        connection.recv(4096)


def serve(address: str, role: str) -> None:
    """The role "ignore" never accepts, so all but the first connect() hang."""
    family, target = parse(address)
    listener = socket.socket(family)
    listener.bind(target)
    listener.listen(0 if role == "ignore" else 128)
    if family != socket.AF_UNIX:
        address = f"{address.rpartition(':')[0]}:{listener.getsockname()[1]}"
    print(address, flush=True)

    def handle(connection: socket.socket) -> None:
        with connection, suppress(ConnectionError):
            {"answer": answer, "swallow": swallow, "publish": publish}[role](connection)

    if role == "ignore":
        stop.wait()
    while True:
        threading.Thread(target=handle, args=[listener.accept()[0]], daemon=True).start()


def note(sent: float, reply: bytes) -> None:
    account["least"] += float(reply)
    account["most"] += time.monotonic() - sent


def ask(connection: socket.socket, request: bytes) -> None:
    sent = time.monotonic()
    connection.sendall(request)
    note(sent, connection.recv(4096))


@contextmanager
def working() -> Iterator[None]:
    def stop_at_next_line() -> None:
        sys.stdin.readline()
        stop.set()

    print("ready", flush=True)
    sys.stdin.readline()
    threading.Thread(target=stop_at_next_line).start()
    yield
    print(json.dumps(account), flush=True)
    sys.stdin.readline()


def blocking(address: str) -> None:
    with connect(address) as connection, working():
        while not stop.wait(PAUSE_SECONDS):
            ask(connection, SLOW)


def closed_loop(address: str) -> None:
    with connect(address) as connection, working():
        while not stop.is_set():
            ask(connection, SLOW)


def short_lived(address: str) -> None:
    with working():
        while not stop.wait(PAUSE_SECONDS):
            with connect(address) as connection:
                ask(connection, SLOW)


def event_loop(address: str) -> None:
    async def call(connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection)
        while not stop.is_set():
            sent = time.monotonic()
            writer.write(SLOW)
            note(sent, await reader.readline())
            await asyncio.sleep(PAUSE_SECONDS)

    async def call_all() -> None:
        await asyncio.gather(*map(call, connections))

    connections = [connect(address) for _ in range(4)]
    with working():
        asyncio.run(call_all())


def pool(address: str) -> None:
    def call(connection: socket.socket) -> None:
        with connection:
            while not stop.is_set():
                ask(connection, BRIEF)

    threads = [threading.Thread(target=call, args=[connect(address)]) for _ in range(24)]
    with working():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def hanging_request(address: str) -> None:
    with connect(address) as connection, working():
        ask(connection, b"3600\n")


def hanging_connect(address: str) -> None:
    family, target = parse(address)
    with connect(address), working(), socket.socket(family) as second:
        second.setblocking(False)
        began = time.monotonic()
        second.connect_ex(target)
        stop.wait()
        account["least"] = account["most"] = time.monotonic() - began


def kept_alive(address: str) -> None:
    with connect(address) as connection, select.epoll() as events:
        events.register(connection, select.EPOLLIN)
        with working():
            ask(connection, QUICK)
            stop.wait()


def log(address: str) -> None:
    with connect(address) as connection, working():
        while not stop.wait(PAUSE_SECONDS):
            connection.sendall(b"a line\n")


def log_from_event_loop(address: str) -> None:
    with connect(address) as connection, select.epoll() as events, working():
        events.register(connection, select.EPOLLIN)
        while not stop.is_set():
            connection.sendall(b"a line\n")
            stop.wait(PAUSE_SECONDS)


def subscribe(address: str) -> None:
    with working(), connect(address) as connection:
        while not stop.is_set():
            connection.recv(4096)
            connection.sendall(b"ack\n")


def wake_up_pipe(_: str) -> None:
    near, far = socket.socketpair()
    with near, far, working():
        threading.Thread(target=answer, args=[far], daemon=True).start()
        while not stop.is_set():
            near.sendall(SLOW)
            near.recv(4096)


CLIENTS: list[Callable[[str], None]] = [
    blocking,
    closed_loop,
    short_lived,
    event_loop,
    pool,
    hanging_request,
    hanging_connect,
    kept_alive,
    log,
    log_from_event_loop,
    subscribe,
    wake_up_pipe,
]

if __name__ == "__main__":
    mode, where, part = sys.argv[1:]
    if mode == "serve":
        serve(where, part)
    else:
        {client.__name__: client for client in CLIENTS}[part](where)
