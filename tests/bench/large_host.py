"""The daemon on a simulated host of 256 busy CPUs, 5,000 cgroups and 100,000 threads.

The program in large-host/ runs the real collector, worker, store and archive with the default
settings, on rings that a simulated kernel fills and by a simulated clock. Its headers describe the
model. Not included are the kernel's own work, cgroup files, blocked time, runtimes and queries.

The daemon runs for the seconds given, and profiles alone for six times as long: 600 gives the ten
minutes and the hour that the targets are meant for.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from harness.programs import BUILD

from .report import Target, print_table

MIB = 1 << 20
HOST = {"CPUs": 256, "cgroups": 5000, "threads": 100_000}
PROFILE_SECONDS_FACTOR = 6
SHORT_SECONDS_MAX = 10
STALL_MS = 2000
TIER_INTERVALS_SPARED = 60

Figures = dict[str, int]


def simulate(mode: str, host: dict[str, int], *numbers: int) -> Figures:
    with tempfile.TemporaryDirectory(prefix="perfwatch-", dir="/var/tmp") as folder:
        settings = "socket = socket\nstate-dir = state\nlog-level = error\n"
        Path(folder, "perfwatchd.conf").write_text(settings)
        program = (BUILD / "tests/bench/large-host/large-host").resolve()
        arguments = map(str, [*host.values(), *numbers])
        figures: Figures = json.loads(
            subprocess.check_output([str(program), mode, *arguments], cwd=folder)
        )
    return figures


def per_second(run: Figures, *names: str) -> float:
    return sum(run[name] for name in names) * 1e9 / run["elapsed_ns"]


def cpus_used(run: Figures) -> float:
    return per_second(run, "loop_ns", "threads_ns", "worker_ns") / 1e9


def describe(run: Figures) -> dict[str, str]:
    return {
        "seconds": f"{run['seconds']}",
        "switches a second": f"{per_second(run, 'switches'):,.0f}",
        "samples a second": f"{per_second(run, 'samples'):,.0f}",
        "culprit records a second": f"{per_second(run, 'culprit_records'):,.0f}",
        "loop, ms a second": f"{per_second(run, 'loop_ns') / 1e6:.0f}",
        "other threads, ms a second": f"{per_second(run, 'threads_ns') / 1e6:.0f}",
        "workers, ms a second": f"{per_second(run, 'worker_ns') / 1e6:.0f}",
        "longest turn, ms": f"{run['longest_turn_ns'] / 1e6:.0f}",
        "latest tick, ms": f"{run['latest_tick_ns'] / 1e6:.1f}",
        "peak memory, MiB": f"{run['peak_bytes'] / MIB:.0f}",
        "lowest rate": f"1/{run['largest_rate_divisor']}",
        "lost records": f"{run['lost_records']}",
        "dropped stacks": f"{run['dropped_stacks_in_warm_up'] + run['dropped_stacks']}",
    }


def print_history_reach(run: Figures) -> None:
    """The finer tiers shrink to their newest intervals, and the minutes get the rest."""
    spared = TIER_INTERVALS_SPARED * (run["second_bytes"] + run["ten_seconds_bytes"])
    hours = (run["history_budget_bytes"] - spared) / run["minute_bytes"] / 60
    print(
        f"history: {run['second_bytes'] >> 10} KiB a second and {run['minute_bytes'] >> 10} KiB a "
        f"minute, so {run['history_budget_bytes'] // MIB} MiB hold about {hours:.1f} hours"
    )


def compare(seconds: float) -> list[Target]:
    length = max(int(seconds), 1)
    short = min(length, SHORT_SECONDS_MAX)
    whole = simulate("daemon", HOST, length)
    brief = simulate("daemon", HOST, short)
    tenths = {
        what: simulate("daemon", HOST | {what: -(-count // 10)}, short)
        for what, count in HOST.items()
    }
    stalled = simulate("daemon", HOST, short, STALL_MS)
    profiles = simulate("profiles", HOST, PROFILE_SECONDS_FACTOR * length)

    columns = {"the host": describe(whole), f"{STALL_MS} ms stall": describe(stalled)}
    columns |= {f"1/10 {what}": describe(run) for what, run in tenths.items()}
    rows = ([row, *(it[row] for it in columns.values())] for row in columns["the host"])
    print_table(["", *columns], *rows)
    if length > 60:
        print_history_reach(whole)
    print(
        f"profiles alone: {profiles['stacks']:,} stacks and {profiles['profile_ns'] / 1e9:.0f} s "
        f"in {profiles['profile_bytes'] / MIB:.0f} of {profiles['profile_budget_bytes'] // MIB} MiB"
    )

    lost = whole["lost_records"] + stalled["lost_records"]
    forgotten = profiles["forgotten_samples"] / profiles["profile_samples"]
    late_ms = whole["latest_tick_ns"] / 1e6
    share = cpus_used(whole) / HOST["CPUs"]
    peak = whole["peak_bytes"] / MIB
    growth = {what: cpus_used(brief) / cpus_used(run) for what, run in tenths.items()}
    return [
        Target(f"records lost in {length} s, and in the stall", f"{lost}", "none", lost == 0),
        Target(
            f"samples forgotten after {profiles['seconds']} s",
            f"{forgotten:.2%}",
            "under 1%",
            forgotten < 0.01,
        ),
        Target("the latest tick", f"{late_ms:.1f} ms", "under 20 ms", late_ms < 20),
        Target("the host's CPU", f"{share:.2%}", "under 0.5%", share < 0.005),
        Target(f"memory in {length} s", f"{peak:.0f} MiB", "under 1 GiB", peak < 1024),
        *(
            Target(f"cost of ten times the {what}", f"{it:.1f} times", "at most 10", it <= 10)
            for what, it in growth.items()
        ),
    ]
