"""Debian's PostgreSQL and nginx, as services of a scene."""

import shutil
import signal
import socket
import subprocess
from pathlib import Path

from harness import Cgroup, proc, wait_for
from harness.http import free_port

from .stage import Scene

AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")

NGINX_CONFIG = """
daemon off; user root root; pid {folder}/pid; events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder};
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://127.0.0.1:{upstream}; }}
    }}
}}
"""


def nginx(scene: Scene, upstream: int) -> tuple[Cgroup, int]:
    """Returns its cgroup and its port."""
    cgroup, port = scene.service("nginx"), free_port()
    config = scene.folder / "nginx.conf"
    config.write_text(NGINX_CONFIG.format(folder=scene.folder, port=port, upstream=upstream))
    scene.spawn(cgroup, ["nginx", "-e", scene.folder / "nginx.log", "-c", config])

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listens, "nginx to listen")
    return cgroup, port


def _postgres_program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def _run(*command: object, cgroup: Cgroup | None = None) -> None:
    def enter() -> None:
        proc.take_precedence()
        if cgroup:
            cgroup.add(0)

    subprocess.check_output(list(map(str, command)), cwd="/", preexec_fn=enter)


def postgres(scene: Scene, folder: Path) -> tuple[Cgroup, Cgroup]:
    """A server with its data in `folder`, and a client that commits five rows a second."""
    server, client = scene.service("postgresql"), scene.service("shop")
    data = folder / "data"
    shutil.chown(folder, "nobody")
    flags = ("--no-sync", "--no-locale", "--auth=trust", "--wal-segsize=1")
    # The io controller charges a file's writeback to the cgroup that first wrote to it.
    _run(*AS_NOBODY, _postgres_program("initdb"), *flags, data, cgroup=server)
    _run("sync", "--file-system", data)

    settings = ("--listen_addresses=", "--shared_buffers=8MB", "--log_min_messages=fatal")
    command = [*AS_NOBODY, _postgres_program("postgres"), "-D", data, "-k", folder, *settings]
    scene.spawn(server, command, stop=signal.SIGQUIT)  # which frees its shared memory
    pid_file = data / "postmaster.pid"
    wait_for(lambda: pid_file.exists() and "ready" in pid_file.read_text(), "PostgreSQL to start")

    login = ("-h", folder, "-U", "nobody", "postgres")
    _run(_postgres_program("psql"), "-c", "create table orders (item int)", *login)
    script = scene.folder / "order.sql"
    script.write_text("insert into orders values (1);\n\\sleep 200 ms\n")
    scene.spawn(client, [_postgres_program("pgbench"), "-n", "-T", 600, "-f", script, *login])
    return server, client
