"""Each mistake gets one message that names the cause and the fix, and its documented status."""

import socket
from pathlib import Path

import pytest
from pytest import approx

from harness import run_daemon
from harness.http import request


@pytest.fixture
def try_to_start(tmp_path):
    def start(*flags, **options):
        return run_daemon("--config", "/dev/null", "--socket", tmp_path / "s", *flags, **options)

    return start


def assert_refused(result, status, *words):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--frobnicate", ["--frobnicate", "--help"]),
        ("stray", ["stray", "--help"]),
        ("--engine", ["--engine"]),
        ("--engine turbo", ["turbo", "bpf", "perf"]),
        ("--sample-hz fast", ["sample-hz", "fast"]),
        ("--sample-hz 99999999999999999999", ["sample-hz"]),
        ("--log-level loud", ["loud", "debug"]),
        ("--listen 127.0.0.1:port", ["listen", "127.0.0.1:port"]),
        ("--events minor-fualts", ["minor-fualts", "minor-faults"]),
    ],
)
def test_a_bad_flag(try_to_start, tmp_path, flags, words):
    assert_refused(try_to_start(*flags.split()), 2, *words)
    assert not (tmp_path / "s").exists()


def test_help_lists_every_flag():
    result = run_daemon("--help")
    assert (result.returncode, result.stderr) == (0, "")
    for flag in "config socket listen engine events sample-hz log-level check-config".split():
        assert f"--{flag}" in result.stdout


@pytest.mark.parametrize("engine_name", ["auto", "bpf", "perf"])
def test_a_missing_privilege(root, needs, try_to_start, engine_name):
    needs("setpriv")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("perf_event_paranoid lets anybody count")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    assert_refused(try_to_start("--engine", engine_name, wrapper=powerless), 1, "CAP_", "root")


def test_a_socket_in_use(daemon, try_to_start):
    assert_refused(try_to_start("--socket", daemon.socket), 1, str(daemon.socket), "--socket")
    assert daemon.status()["daemon"]["pid"] == daemon.pid


def test_a_port_in_use(root, try_to_start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert_refused(try_to_start("--listen", address), 1, address, "in use")


def test_a_file_in_the_sockets_place_is_left_alone(root, try_to_start, tmp_path):
    (tmp_path / "s").write_text("precious")
    assert_refused(try_to_start(), 1, str(tmp_path / "s"))
    assert (tmp_path / "s").read_text() == "precious"


def test_a_stale_socket_does_not_stop_a_start(start_daemon):
    crashed = start_daemon()
    crashed.kill()
    assert crashed.socket.is_socket()

    successor = start_daemon(socket=crashed.socket)
    assert successor.status()["daemon"]["pid"] == successor.pid


@pytest.mark.parametrize(
    "target, words",
    [
        ("/v1/top?cgruop=foo", ["cgruop", "cgroup"]),
        ("/v1/top?since=yesterdayish", ["since", "yesterdayish"]),
        ("/v1/top?since=1s&until=10s", ["since", "until"]),
        ("/v1/top?limit=-1", ["limit", "-1"]),
        ("/v1/top?limit=99999999999999999999", ["limit"]),
        ("/v1/top?depth=deep", ["depth", "deep"]),
        ("/v1/top?sort=cpu_secnods", ["cpu_secnods", "cpu_seconds"]),
        ("/v1/top?cgroup_of=me", ["cgroup_of", "me"]),
        ("/v1/top?cgroup=/&cgroup_of=1", ["cgroup_of"]),
        ("/v1/top?cgroup=/%00x", []),
        ("/v1/status?verbose=1", ["verbose"]),
    ],
)
def test_a_bad_parameter(daemon, target, words):
    message = request(daemon.socket, target).error(400, "bad_parameter")
    for word in words:
        assert word in message


def test_an_unknown_route(daemon):
    assert "/v1/status" in daemon.get("/v1/statsu").error(404, "no_such_route")


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_a_wrong_method(daemon, method):
    assert "GET" in request(daemon.socket, "/v1/top", method).error(405, "method_not_allowed")


def test_mistakes_lose_nothing_that_was_counted(daemon, subtree, start_actor, try_to_start):
    daemon.wait_until_known(subtree)
    start_actor(subtree).do("spin", 0.2)

    assert daemon.get("/v1/top", cgroup="x" * 2000).status in (400, 404)
    assert daemon.get("/v1/top", cgroup=subtree.path, since="@1e999").status == 400
    assert try_to_start("--socket", daemon.socket).returncode == 1
    daemon.settle()

    assert daemon.metrics(subtree)["cpu_seconds"] == approx(subtree.cpu_seconds(), rel=0.01)
