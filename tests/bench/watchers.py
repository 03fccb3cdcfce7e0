"""What the comparisons set side by side."""

from collections.abc import Sequence

from harness import Cgroup, Daemon, Hierarchy
from harness.perf_stat import PerfStat

# perfwatch counts these and run-queue wait, and samples as well.
PERF_EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults,major-faults"


def default_hierarchy() -> Hierarchy:
    with Daemon() as daemon:
        print(f"engine {daemon.engine}, cgroup v{daemon.hierarchy.version}")
        return daemon.hierarchy


def start_perf_stat(cgroups: Sequence[Cgroup]) -> PerfStat:
    paths = ",".join(cgroup.path.lstrip("/") for cgroup in cgroups)
    return PerfStat("-a", "-I1000", "-e", PERF_EVENTS, "--for-each-cgroup", paths)
