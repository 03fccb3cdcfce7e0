"""Forced deoptimisation, unloading and collection for PERFWATCH_SOAK_SECONDS, 600 by default."""

import os
import time

import pytest
from harness import Daemon
from harness.health import MIB, heap_bytes
from harness.java import JavaScenes, compile_java
from harness.node import STEERING, NodeScenes
from harness.scenes import judge_guests
from harness.stacks import read_stacks

SECONDS = float(os.environ.get("PERFWATCH_SOAK_SECONDS", 600))
ROUNDS = 10
# History is full early, so that memory has no excuse to grow.
CONFIG = "[history]\ntiers = 1s for 1m, 10s for 3m\n"


def java(folder):
    """Its code cache is small, so that code is flushed and its place used again."""
    return JavaScenes(compile_java(folder), "-Xmx64m", "-XX:ReservedCodeCacheSize=4m")


def node(_):
    return NodeScenes(*STEERING)


@pytest.mark.parametrize("start", [java, node])
def test_no_wrong_name_and_level_memory(start, tmp_path):
    named, samples, heaps = 0, 0, []
    with Daemon("--sample-hz", "199", config=CONFIG) as daemon:
        with daemon.hierarchy.private_subtree() as top, start(tmp_path) as player:
            for number in range(ROUNDS):
                cgroup = top.child(str(number))
                started = time.monotonic()
                unloaded = int(player.play(cgroup, "churn", SECONDS / ROUNDS))
                stacks = read_stacks(daemon, cgroup)
                right, wrong = judge_guests(stacks)
                assert not wrong
                named, samples = named + right.total(), samples + stacks.total()

                # Profiles keep every new name, within a budget of their own.
                status = daemon.status()
                own = heap_bytes(daemon.pid) - status["profiles"]["memory_bytes"]
                heaps.append((own / MIB, heap_bytes(status["worker"]["pid"]) / MIB))
                print(
                    f"{time.monotonic() - started:.0f} s: {unloaded} guests gone so far, "
                    f"{named} of {samples} samples checked and right, "
                    f"daemon {heaps[-1][0]:.1f} MiB, worker {heaps[-1][1]:.1f} MiB"
                )
        assert status["worker"]["restarts"] == 0

    assert unloaded > SECONDS and named > SECONDS
    for halfway, last in zip(heaps[ROUNDS // 2 - 1], heaps[-1]):
        assert last < halfway + 4
