"""These tests change the machine that they run on, so they refuse to run outside a lane's guest."""

from pathlib import Path

import pytest
from harness.stacks import SPLIT
from system import CONFIG, Service, journal, output, run, show


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    place = {"test_installing_enables_and_starts_it": -1, "test_upgrade_remove_and_purge": 1}
    items.sort(key=lambda item: place.get(item.name, 0))


@pytest.fixture(scope="session", autouse=True)
def in_guest():
    if not Path("/etc/systemd/system/lane.service").exists():
        pytest.exit("these tests are for a guest; run: sudo tools/vmtest systemd")


@pytest.fixture
def service():
    """The running service. A test that changes its settings leaves it on the old ones."""
    settings = CONFIG.read_text()
    output("systemctl", "reset-failed", "perfwatchd.service", "perfwatchd.socket")
    running = Service()
    yield running
    print(*journal().splitlines()[-15:], sep="\n")
    if CONFIG.read_text() != settings:
        if show("MainPID") == str(running.pid):
            running.reload(settings)
        else:
            CONFIG.write_text(settings)
            output("systemctl", "restart", "perfwatchd")


@pytest.fixture
def start_unit():
    """Starts NAME.service with the given properties. By default it spins on the first CPU."""
    started = []

    def start(name, *properties, command=(SPLIT, "split", 1000)):
        started.append(name)
        flags = [f"--property={each}" for each in ("CPUAffinity=0", "CPUAccounting=1", *properties)]
        output("systemd-run", "--collect", "--service-type=exec", "-u", name, *flags, *command)

    yield start
    if started:
        run("systemctl", "stop", *started)
