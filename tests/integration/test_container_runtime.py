"""Containers of real runtimes, whose own `inspect` is the oracle.

The runtimes keep their state in their usual places, and the tests add a user, so these run only on
a machine that will be thrown away: one with systemd and PERFWATCH_TEST_DISPOSABLE=1. No network is
needed. Debian packages:

    busybox-static crun podman      for Podman as root
    dbus-user-session uidmap        for rootless Podman
    docker.io                       for Docker, and with it containerd and runc
"""

import io
import json
import os
import pwd
import secrets
import shutil
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import wait_for
from harness.prometheus import scrape

IMAGE = "localhost/perfwatch-busybox:latest"
SPIN = ["/bin/busybox", "sh", "-c", "while :; do usleep 50000; done"]
# Docker's AppArmor profile needs a parser that a minimal Debian lacks. Neither it nor a seccomp
# filter bears on names, and both are slow to compile in an emulated guest.
BARE = ["--network=none", "--security-opt=apparmor=unconfined", "--security-opt=seccomp=unconfined"]
# The runtimes are slow in an emulated guest.
PATIENCE_SECONDS = 180


def run(*command, stdin=b""):
    result = subprocess.run(
        command, input=stdin, capture_output=True, cwd="/", timeout=PATIENCE_SECONDS
    )
    assert result.returncode == 0, f"{command}: {result.stderr.decode()}"
    return result.stdout.decode().strip()


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


@pytest.fixture(scope="module")
def rootfs(root):
    """A tar archive that holds busybox alone."""
    if os.environ.get("PERFWATCH_TEST_DISPOSABLE") != "1":
        pytest.skip("changes the runtimes' state; tools/vmtest runs it in a guest")
    require("busybox", "systemctl")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add("/usr/bin", "bin", recursive=False)
        tar.add(shutil.which("busybox"), "bin/busybox")
    return archive.getvalue()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def podman(rootfs):
    require("podman", "crun")
    command = ["podman", "--runtime", "crun"]
    run(*command, "import", "-", IMAGE, stdin=rootfs)
    return command


@pytest.fixture
def rootless_podman(rootfs, cleanup):
    require("podman", "crun", "newuidmap")
    user = f"perfwatch{secrets.token_hex(2)}"
    run("useradd", "--create-home", user)
    cleanup.callback(run, "userdel", "--force", "--remove", user)
    account = pwd.getpwnam(user)
    run("systemctl", "start", "systemd-logind.service", f"user@{account.pw_uid}.service")
    cleanup.callback(run, "systemctl", "stop", f"user@{account.pw_uid}.service")

    runtime_folder = f"/run/user/{account.pw_uid}"
    command = [
        *("setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env", "env"),
        f"XDG_RUNTIME_DIR={runtime_folder}",
        f"DBUS_SESSION_BUS_ADDRESS=unix:path={runtime_folder}/bus",
        # Only from within its user's manager may it move a process into a scope there.
        *("systemd-run", "--user", "--quiet", "--pipe", "--wait", "--property=KillMode=process"),
        *("podman", "--runtime", "crun", "--storage-driver", "vfs"),
    ]
    run(*command, "import", "-", IMAGE, stdin=rootfs)
    return command


@pytest.fixture(params=["systemd", "cgroupfs"])
def driver(request):
    return request.param


@pytest.fixture
def docker(rootfs, driver, cleanup):
    require("dockerd", "docker")
    unit = f"perfwatch-test-dockerd-{driver}"
    run("systemctl", "stop", "docker.socket", "docker.service")
    run("systemctl", "start", "containerd.service")
    run(
        *("systemd-run", "--unit", unit, "--service-type=notify", "--property=Delegate=yes"),
        *("dockerd", "--bridge=none", "--iptables=false", "--ip-forward=false"),
        *("--storage-driver=vfs", f"--exec-opt=native.cgroupdriver={driver}"),
        "--containerd=/run/containerd/containerd.sock",
    )
    cleanup.callback(run, "systemctl", "stop", unit)
    run("docker", "import", "-", IMAGE, stdin=rootfs)
    return ["docker"]


def named_row(daemon, name):
    def find():
        reply = daemon.get("/v1/top", cgroup=name, depth=0)
        return reply.status == 200 and reply.json()["cgroups"][0]

    return wait_for(find, f"the daemon to know {name}", PATIENCE_SECONDS)


def assert_holds(daemon, row, pid):
    own = daemon.top(cgroup_of=pid, depth=0)["cgroup"]
    assert Path(own).is_relative_to(row["path"])


def check_engine(daemon, cleanup, command, runtime, *flags):
    """Docker and Podman take the same commands."""
    name = f"web-{secrets.token_hex(4)}"
    run(*command, "run", "--detach", *BARE, "--name", name, *flags, IMAGE, *SPIN)
    cleanup.callback(run, *command, "kill", name)
    [facts] = json.loads(run(*command, "inspect", name))

    row = named_row(daemon, name)
    assert row["name"] == name
    assert row["container"] == {
        "id": facts["Id"],
        "runtime": runtime,
        "name": name,
        "pod": None,
        "namespace": None,
        "image": facts["Config"]["Image"],
    }
    assert_holds(daemon, row, facts["State"]["Pid"])
    assert daemon.top(cgroup=facts["Id"][:12])["cgroup"] == row["path"]
    assert name in daemon.client.run("top", "--once").stdout
    info = ("perfwatch_cgroup_container_info", row["path"], name, facts["Id"], IMAGE, runtime)
    assert scrape(daemon)[info] == 1


def test_podman(daemon, cleanup, podman, driver):
    check_engine(daemon, cleanup, [*podman, "--cgroup-manager", driver], "podman")


def test_podman_with_a_container_that_removes_itself(daemon, cleanup, podman):
    check_engine(daemon, cleanup, podman, "podman", "--rm")


def test_rootless_podman(daemon, cleanup, rootless_podman):
    check_engine(daemon, cleanup, rootless_podman, "podman")


def test_docker(daemon, docker, cleanup):
    check_engine(daemon, cleanup, docker, "docker")


def test_containerd_with_the_annotations_of_its_cri_plugin(daemon, rootfs, cleanup, tmp_path):
    require("ctr", "runc")
    run("systemctl", "start", "containerd.service")
    run("tar", "-x", "-C", str(tmp_path), stdin=rootfs)
    ctr = ["ctr", "--namespace", "k8s.io"]
    container_id, pod = secrets.token_hex(32), f"shop-{secrets.token_hex(4)}"
    annotations = {"container-name": "app", "sandbox-name": pod, "sandbox-namespace": "prod"}
    run(
        *(*ctr, "run", "--detach", "--null-io", "--rootfs"),
        *(f"--annotation=io.kubernetes.cri.{key}={value}" for key, value in annotations.items()),
        *(str(tmp_path), container_id, *SPIN),
    )
    cleanup.callback(run, *ctr, "task", "delete", "--force", container_id)

    row = named_row(daemon, f"prod/{pod}/app")
    assert (row["name"], row["container"]["runtime"]) == (f"{pod}/app", "containerd")
    assert_holds(daemon, row, run(*ctr, "task", "ps", container_id).splitlines()[1].split()[0])
