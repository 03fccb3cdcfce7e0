"""Peer wait, against what the clients of tests/workloads/peers.py timed themselves."""

import time
from contextlib import ExitStack

import pytest
from harness import Daemon, wait_for
from harness.controllers import freezer
from harness.peers import Pair

RUN_SECONDS = 6
ISOLATING = "[daemon]\nisolated-cpus = 4095\n"  # absent, so the daemon keeps all its CPUs

# By name: the transport, the server's role and the client's.
WAITING = {
    f"{client}-{transport}": (transport, "answer", client)
    for client in ("blocking", "closed_loop", "short_lived", "event_loop")
    for transport in ("tcp", "unix")
} | {
    "ipv6": ("ipv6", "answer", "blocking"),
    "namespace": ("namespace", "answer", "short_lived"),
    "old-tcp": ("tcp", "answer", "closed_loop"),
    "old-unix": ("unix", "answer", "event_loop"),
    "connect": ("tcp", "ignore", "hanging_connect"),
}
HEALTHY = {
    f"{client}-{transport}": (transport, server, client)
    for server, client in (
        ("answer", "kept_alive"),
        ("swallow", "log"),
        ("swallow", "log_from_event_loop"),
        ("publish", "subscribe"),
    )
    for transport in ("tcp", "unix")
} | {"wake_up_pipe": ("unix", "answer", "wake_up_pipe")}


def peer_wait(daemon, cgroup):
    return daemon.metrics(cgroup)["peer_wait_seconds"]


@pytest.fixture(scope="module")
def run(daemon, tmp_path_factory):
    """One run of all shapes side by side. The "old" ones connect before the daemon starts."""
    folder = tmp_path_factory.mktemp("peers")
    shapes = WAITING | HEALTHY
    with daemon.hierarchy.private_subtree() as top, ExitStack() as stack:
        pairs = {
            name: Pair(stack, top, folder, name, *shape)
            for name, shape in shapes.items()
            if name.startswith("old-")
        }
        # With an isolated CPU, the hook for Unix sockets stays on whatever other tests send.
        own = stack.enter_context(Daemon("--sample-hz", "0", config=ISOLATING))
        for name in shapes.keys() - pairs.keys():
            pairs[name] = Pair(stack, top, folder, name, *shapes[name])

        for pair in pairs.values():
            pair.signal()
        time.sleep(RUN_SECONDS)
        for pair in pairs.values():
            pair.signal()
        accounts = {name: pair.account() for name, pair in pairs.items()}
        own.settle(time.time() + 1)
        yield own, pairs, accounts


@pytest.mark.parametrize("name", WAITING)
def test_the_wait_is_what_the_client_timed(run, name):
    daemon, pairs, accounts = run
    counted = peer_wait(daemon, pairs[name].client_cgroup)
    assert 0 < 0.9 * accounts[name]["least"] <= counted <= 1.1 * accounts[name]["most"]
    assert peer_wait(daemon, pairs[name].server_cgroup) == 0


@pytest.mark.parametrize("name", HEALTHY)
def test_idleness_is_no_wait(run, name):
    daemon, pairs, accounts = run
    assert peer_wait(daemon, pairs[name].client_cgroup) <= accounts[name]["most"] + 0.1
    assert peer_wait(daemon, pairs[name].server_cgroup) == 0


@pytest.mark.alone
@pytest.mark.plain
def test_quick_answers_to_a_pool_add_up(daemon, subtree, tmp_path):
    with ExitStack() as stack:
        pair = Pair(stack, subtree, tmp_path, "pool", "tcp", "answer", "pool")
        pair.signal()
        time.sleep(4)
        pair.signal()
        account = pair.account()
        daemon.settle(time.time() + 1)
        counted = peer_wait(daemon, pair.client_cgroup)
    assert 0 < 0.9 * account["least"] <= counted <= 1.1 * account["most"]


def test_a_wait_shows_before_it_ends_and_not_while_frozen(daemon, subtree, tmp_path):
    with ExitStack() as stack:
        pair = Pair(stack, subtree, tmp_path, "hung", "tcp", "answer", "hanging_request")
        pair.signal()
        wait_for(lambda: peer_wait(daemon, pair.client_cgroup) > 0.5, "the wait to show")

        with freezer(pair.client_cgroup) as control:
            control.add(pair.client.pid)
            with control.frozen():
                daemon.settle(time.time() + 1)
                before = peer_wait(daemon, pair.client_cgroup)
                daemon.settle(time.time() + 1)
                assert peer_wait(daemon, pair.client_cgroup) == before
            wait_for(lambda: peer_wait(daemon, pair.client_cgroup) > before, "the wait to go on")
            pair.client.kill()
            pair.client.wait()


def test_the_perf_engine_does_not_know(start_daemon):
    daemon = start_daemon("--engine", "perf", "--sample-hz", "0")
    daemon.settle()
    assert daemon.top(cgroup="/", depth=0)["cgroups"][0]["metrics"]["peer_wait_seconds"] is None
