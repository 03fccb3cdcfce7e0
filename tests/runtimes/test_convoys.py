"""A JVM's lock wait is estimated from samples. The oracle is what its own threads timed."""

import time

import pytest
from harness import Daemon
from harness.daemon import between
from harness.java import JavaScenes, compile_java

SECONDS = 30


@pytest.mark.parametrize("scene", ["monitor", "reentrant_lock", "crowd"])
def test_lock_wait_is_what_the_threads_timed(scene, tmp_path):
    with Daemon() as daemon, daemon.hierarchy.private_subtree() as top:
        with JavaScenes(compile_java(tmp_path)) as java:
            java.warm_up(daemon, top.child("warm_up"))
            cgroup, first = top.child("service"), daemon.settle()
            cgroup.add(java.pid)
            java.start(scene, SECONDS)
            timed = float(java.result())
            span = between(first, daemon.settle(time.time() + 1))
        counted = daemon.top(cgroup=cgroup.path, **span)["cgroups"][0]["metrics"]

    print(f"\n{scene}: {counted['lock_wait_seconds']:.1f} s counted, {timed:.1f} s timed")
    assert counted["lock_wait_seconds"] == pytest.approx(timed, rel=0.2)
