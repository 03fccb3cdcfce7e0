"""Life under a service manager, whose side of the protocols the tests play."""

import signal
import socket
from contextlib import suppress

import pytest

from harness import Daemon, run_daemon
from harness.daemon import WHOLE_TEST
from harness.waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.unsampled

ON_THE_CLOCK = "hardware-counters = no\n"


@pytest.fixture
def manager(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(tmp_path / "notify"))
        notify.settimeout(TIMEOUT_SECONDS)
        yield notify


@pytest.fixture
def sampling(root, manager):
    env = {"NOTIFY_SOCKET": manager.getsockname()}
    with Daemon(config=ON_THE_CLOCK + "sample-hz = 250\n", env=env) as managed:
        receive_until(manager, "READY=1")
        yield managed


def receive_until(manager, wanted):
    """Returns the assignments that came before and with the wanted one."""
    seen = []
    while wanted not in seen:
        seen += manager.recv(4096).decode().splitlines()
        assert len(seen) < 100, f"no {wanted} in {seen}"
    return seen


def hold_up_the_next_message(manager):
    """Fills its queue. Each sender is new, since one alone could fill its own buffer first."""
    with suppress(BlockingIOError):
        while True:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"", socket.MSG_DONTWAIT, manager.getsockname())


def test_it_tells_of_readiness_life_reload_and_stop(start_daemon, manager):
    managed = start_daemon(env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "1000000"})
    receive_until(manager, "READY=1")
    for _ in range(2):
        receive_until(manager, "WATCHDOG=1")

    managed.reload("")
    assert "RELOADING=1" in receive_until(manager, "READY=1")

    managed.stop()
    receive_until(manager, "STOPPING=1")


@pytest.mark.alone  # the actors leave others no CPU
def test_a_reload_keeps_the_samples_that_wait(sampling, manager, subtree, start_actor, two_cpus):
    """A ring holds a second of samples at this rate, and a turn of the loop reads as many."""
    actors = [start_actor(subtree, cpu, favoured=True) for cpu in two_cpus]

    hold_up_the_next_message(manager)
    sampling.reload(ON_THE_CLOCK + "sample-hz = 249\n")
    for actor in [actor.begin("spin", 0.7) for actor in actors]:
        actor.finish()
    receive_until(manager, "READY=1")
    sampling.settle()

    assert sampling.status()["sampler"]["hz"] == 249
    samples = sampling.top(cgroup=subtree.path, since=WHOLE_TEST)["samples"]
    assert samples > 0.85 * 250 * subtree.cpu_seconds() > 250


def test_a_failed_start_is_never_ready(daemon, manager):
    wrapper = ["env", f"NOTIFY_SOCKET={manager.getsockname()}"]
    result = run_daemon("--config", "/dev/null", "--socket", daemon.socket, wrapper=wrapper)
    assert result.returncode == 1

    manager.sendto(b"END", manager.getsockname())
    assert "READY=1" not in receive_until(manager, "END")


def test_an_activated_socket_is_served_and_outlives_the_daemon(start_daemon, tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        inode = path.stat().st_ino
        script = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}'

        for _ in range(2):
            activated = start_daemon(
                socket=path, wrapper=["bash", "-c", script, "bash"], pass_fds=[listener.fileno()]
            )
            assert activated.status()["daemon"]["pid"] == activated.pid
            activated.stop()
            assert path.stat().st_ino == inode


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_ends_it_cleanly(start_daemon, stop):
    stopping = start_daemon()
    stopping.stop(stop)
    assert not stopping.socket.exists()
