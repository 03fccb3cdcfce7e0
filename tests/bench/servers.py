"""Private instances of Debian's servers, on loopback."""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

from harness import Cgroup, wait_for
from harness.http import free_port
from harness.stacks import Split

NGINX_CONFIG = """
daemon off; user root root; pid {folder}/pid; events {{}}
http {{
    access_log {folder}/access.log;
    gzip on;
    keepalive_requests 1000000000;
    server {{
        listen 127.0.0.1:{port};
        root {folder};
    }}
}}
"""


class Missing(Exception):
    pass


def locate(program: str) -> str:
    postgres = sorted(glob(f"/usr/lib/postgresql/*/bin/{program}"))
    if found := shutil.which(postgres[-1] if postgres else program):
        return found
    raise Missing(program)


def run(program: str, *arguments: object, seconds: float | None = None) -> None:
    """With `seconds`, the program is one that would go on for longer."""
    command = [locate(program), *map(str, arguments)]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=seconds, cwd="/")
    except subprocess.TimeoutExpired:
        pass


@contextmanager
def running(cgroup: Cgroup, program: str, *arguments: object) -> Iterator[Split]:
    with Split(cgroup, "exec", locate(program), *arguments) as process:
        try:
            yield process.go()
        finally:
            process.terminate()


def wait_for_port(port: int) -> None:
    def is_open() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(is_open, f"a server on port {port}")


@contextmanager
def nginx_server(cgroup: Cgroup, folder: Path) -> Iterator[int]:
    """Yields its port."""
    port = free_port()
    (folder / "index.html").write_text("<p>Some text.</p>\n" * 200)
    (folder / "conf").write_text(NGINX_CONFIG.format(folder=folder, port=port))
    with running(cgroup, "nginx", "-e", folder / "error.log", "-c", folder / "conf"):
        wait_for_port(port)
        yield port


@contextmanager
def redis_server(cgroup: Cgroup, folder: Path) -> Iterator[int]:
    """Yields its port."""
    port = free_port()
    flags = ["--bind", "127.0.0.1", "--save", "", "--logfile", folder / "log", "--dir", folder]
    with running(cgroup, "redis-server", "--port", port, *flags):
        wait_for_port(port)
        yield port
