"""Where the programs under test are.

PERFWATCH_BUILD names the build folder. PERFWATCH_DAEMON, PERFWATCH_CLIENT and PERFWATCH_WORKLOADS
each override one path, for an installed copy.
"""

import os
from pathlib import Path

BUILD = Path(os.environ.get("PERFWATCH_BUILD") or Path(__file__).parents[3] / "build")


def _locate(variable: str, in_build: str) -> Path:
    return Path(os.environ.get(variable) or BUILD / in_build).absolute()


DAEMON = _locate("PERFWATCH_DAEMON", "daemon/perfwatchd")
CLIENT = _locate("PERFWATCH_CLIENT", "client/perfwatchctl")
WORKLOADS = _locate("PERFWATCH_WORKLOADS", "tests/workloads")


def assert_no_sanitizer_report(stderr: str) -> None:
    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
