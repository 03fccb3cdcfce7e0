"""Counting goes on whatever the archive's disk does, and what it missed is written afterwards."""

import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from archiving import answer, archive, cpu_seconds, wait_until_written
from harness import run_daemon, wait_for

pytestmark = pytest.mark.unsampled

KILLS = int(os.environ.get("PERFWATCH_KILLS", 3))


def wait_for_error(daemon, words):
    wait_for(lambda: words in (archive(daemon)["error"] or ""), f"the status to say {words!r}")
    assert b"\nperfwatch_archive_failing 1\n" in daemon.get("/metrics").body


def wait_for_recovery(daemon):
    wait_until_written(daemon, daemon.last_tick())
    wait_for(lambda: archive(daemon)["error"] is None, "the error to go")
    assert archive(daemon)["damaged"] is None


def assert_counted(daemon, cgroup):
    assert cpu_seconds(daemon, cgroup.path) == pytest.approx(cgroup.cpu_seconds(), abs=0.02)


@pytest.fixture
def start(start_daemon, tmp_path):
    def start_on(folder=tmp_path / "state", **options):
        return start_daemon("--state-dir", str(folder), "--sample-hz", "0", **options)

    return start_on


@pytest.fixture
def work(subtree, start_actor):
    return lambda: start_actor(subtree).do("spin", 0.05)


@pytest.fixture
def small_disk(tmp_path):
    mount = tmp_path / "disk"
    mount.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "perfwatch-test", mount], check=True)
    yield mount
    subprocess.run(["umount", "--lazy", mount], check=True)


def test_a_nearly_full_disk_is_left_alone_and_a_read_only_one_is_read(
    start, small_disk, subtree, work
):
    def free_bytes():
        status = os.statvfs(small_disk)
        return status.f_bavail * status.f_frsize

    daemon = start(small_disk)
    (small_disk / "filler").write_bytes(bytes(free_bytes() - (900 << 10)))
    wait_for_error(daemon, "no space")
    left = free_bytes()
    work()
    daemon.settle()
    assert_counted(daemon, subtree)
    assert free_bytes() == left > 0

    (small_disk / "filler").unlink()
    wait_for_recovery(daemon)
    daemon.kill()
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    daemon = start(small_disk)
    wait_for_error(daemon, "Read-only file system")
    assert_counted(daemon, subtree)


@pytest.mark.plain
def test_a_hung_disk_holds_up_neither_ticks_nor_answers(start, tmp_path, preload, subtree, work):
    start().stop()
    fault = tmp_path / "fault"
    daemon = start(env=preload("disk-faults") | {"DISK_FAULT_FILE": str(fault)})
    fault.write_text("hang")
    work()
    since = f"@{daemon.status()['history']['from']}"
    daemon.settle()
    why = answer(daemon, "why", cgroup=subtree.path, since=since)
    assert "the archive could not be read" in why["shortfall"]["reason"]
    assert why["cpu_seconds"] == pytest.approx(subtree.cpu_seconds(), abs=0.02)
    wait_for_error(daemon, "waiting for its disk")

    fault.unlink()
    wait_for_recovery(daemon)
    fault.write_text("hang")
    daemon.stop()
    assert "was not written in time" in daemon.log()
    assert_counted(start(), subtree)


def test_failed_reads_are_not_taken_for_damage(start, tmp_path, preload, subtree, work):
    daemon = start()
    work()
    daemon.stop()
    fault = tmp_path / "fault"
    daemon = start(env=preload("disk-faults") | {"DISK_FAULT_FILE": str(fault)})
    fault.write_text("eio")
    top = answer(daemon, "top", since="1h")
    assert "Input/output error" in top["shortfall"]["reason"]
    assert daemon.get("/v1/export", since="1h").status == 503
    wait_for_error(daemon, "Input/output error")

    fault.unlink()
    wait_for_recovery(daemon)
    assert_counted(daemon, subtree)


def test_a_damaged_block_is_told_of_and_set_aside(start, tmp_path, subtree, work):
    start().stop()
    daemon = start()
    work()
    daemon.stop()
    with closing(sqlite3.connect(tmp_path / "state/archive.db")) as database, database:
        database.execute("UPDATE blocks SET data = substr(data, 1, 40) WHERE run = 1")

    daemon = start()
    shortfall = answer(daemon, "top", since="1h")["shortfall"]
    assert "part of the archive is damaged" in shortfall["reason"]
    assert "archive.db.damaged-1" in wait_for(lambda: archive(daemon)["damaged"], "the salvage")
    assert (tmp_path / "state/archive.db.damaged-1").exists()
    assert_counted(daemon, subtree)


def test_a_newer_format_is_refused_and_left_as_it_is(start, tmp_path):
    start().stop()
    file = tmp_path / "state/archive.db"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = file.read_bytes()

    for flag, path in (("--state-dir", file.parent), ("--replay", file)):
        result = run_daemon(flag, path, "--socket", tmp_path / "socket")
        assert result.returncode == 1 and "its format is newer" in result.stderr
    assert file.read_bytes() == before


@pytest.mark.plain
def test_kills_at_random_moments(start, tmp_path):
    """A daemon's first write, and its upkeep of the run before, come within half a second."""
    moments = random.Random(1)
    written = []
    for _ in range(KILLS):
        daemon = start(config="engine = perf")
        time.sleep(moments.uniform(0.15, 0.4))
        status = daemon.status()
        daemon.kill()
        assert status["archive"]["damaged"] is None
        if status["archive"]["to"]:
            written.append((status["history"]["from"], status["archive"]["to"]))
        file = f"file:{tmp_path}/state/archive.db?mode=ro"
        with closing(sqlite3.connect(file, uri=True)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    daemon = start(config="engine = perf")
    for first, last in written:
        span = {"since": f"@{first + 0.001:.3f}", "until": f"@{last - 0.001:.3f}"}
        top = answer(daemon, "top", depth=0, **span)
        assert top["shortfall"] is None
        assert top["from"] <= first + 0.002 <= last <= top["to"] + 0.002
