"""A flooded disk, thrashing and an OOM kill in systemd's units, seen by the installed service."""

import time
from pathlib import Path

import pytest
from harness import wait_for
from harness.programs import WORKLOADS
from harness.waiter import uncached_file
from system import ask, output, run, show

SERVICE = WORKLOADS / "service-c"
FOLDER = Path("/var/tmp")
MIB = 1 << 20


@pytest.fixture
def trouble(tmp_path):
    return tmp_path / "trouble"


@pytest.fixture
def start_service(service, start_unit, trouble):
    """Returns its cgroup, once it has run in good health for some seconds."""

    assert service.status()["engine"] == "bpf"

    def start(name, arguments, *properties):
        environment = f"Environment=TROUBLE={trouble}"
        start_unit(name, environment, *properties, command=(SERVICE, *arguments))
        wait_for(lambda: "ready" in output("journalctl", "-o", "cat", "-u", name), "it to start")
        service.next_seconds(4)
        return show("ControlGroup", name)

    return start


def verdict_after(service, cgroup, cause_trouble):
    """The first finding that is not about the CPU, of which an emulated guest is always short."""
    earliest = time.time()
    cause_trouble()
    latest = time.time()
    service.next_seconds(10)
    reply = ask("why", "--cgroup", cgroup, "--since", f"@{int(earliest) - 3}")
    findings = [each for each in reply["findings"] if not each["kind"].startswith("cpu_")]

    assert findings, reply["summary"]
    print(*(each["summary"] for each in reply["findings"]), sep="\n")
    assert earliest - 2 <= findings[0]["onset"] <= latest + 2, (earliest, latest, findings)
    return findings[0]


def test_a_flooded_disk(service, start_service, start_unit):
    place = ("Slice=volume.slice", "IOAccounting=1")
    limit = f"IOWriteBandwidthMax={FOLDER} 1M"
    output("systemctl", "set-property", "--runtime", "volume.slice", limit)
    api = start_service("orders", ("commit", FOLDER / "orders"), *place)
    flood = ("dd", "if=/dev/zero", f"of={FOLDER}/archive", "oflag=direct", "bs=1M", "count=64")
    found = verdict_after(service, api, lambda: start_unit("archive", *place, command=flood))

    assert found["kind"] == "disk" and found["device"].startswith("nvme"), found
    assert (found["culprit"] or {}).get("cgroup") == "/volume.slice/archive.service", found
    assert found["limit"] == {"cgroup": "/volume.slice", "wbps": 1_000_000}, found


def test_thrashing(service, start_service):
    # The kernel remembers evicted pages, and so sees refaults, only for eight times what is cached.
    data = uncached_file(FOLDER / "catalog", 10 * MIB)
    # Beside an emulated CPU the disk is so fast that a page fault hardly waits.
    slow_disk = f"IOReadIOPSMax={FOLDER} 150"
    api = start_service("catalog", ("look-up", data), "MemoryMax=64M", slow_disk)
    # The kernel evicts far more than it must, and a larger limit would take long to fill again.
    lower = ("systemctl", "set-property", "--runtime", "catalog", "MemoryMax=2M")
    found = verdict_after(service, api, lambda: output(*lower))

    for name in ("memory.current", "memory.events", "memory.pressure", "memory.stat"):
        print(Path(f"/sys/fs/cgroup{api}/{name}").read_text().replace("\n", ", "))
    assert found["kind"] == "memory" and found["limit"] == {"cgroup": api, "bytes": 2 * MIB}, found


def test_an_oom_kill(service, start_service, trouble):
    api = start_service("leaky", ("leak",), "MemoryMax=12M")
    pid = int(show("MainPID", "leaky"))

    def leak():
        trouble.touch()
        wait_for(lambda: run("systemctl", "is-active", "leaky").returncode, "it to be killed")

    found = verdict_after(service, api, leak)
    assert found["kind"] == "oom_kill" and found["limit"]["cgroup"] == api, found
    assert found["process"] == {"pid": pid, "comm": "service-c"}, found
