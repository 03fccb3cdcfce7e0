"""Which cases run together."""

import os
from itertools import groupby

from . import blocked, cpu
from .stage import Act, Case, Part


def _queueing(case: Case, index: int) -> Part:
    return Part(case, cpu=index, real_time=False)


BLOCKED = Act(
    "blocked",
    [Part(each, healthy) for each in blocked.CASES for healthy in (False, True)]
    + [Part(each, healthy=True) for each in blocked.LOOKALIKES],
    trouble_seconds=6,
)
CPU = [
    Act(
        "cpu1",
        [_queueing(cpu.neighbour_of_c_and_python, 0), _queueing(cpu.self_in_threads_of_c, -1)],
    ),
    Act(
        "cpu2",
        [
            _queueing(cpu.neighbour_that_is_a_storm_of_short_processes, 0),
            Part(cpu.more_cpu_in_c, cpu=-1),
        ],
    ),
    Act(
        "cpu3",
        [_queueing(cpu.neighbour_in_the_root_cgroup, 0), Part(cpu.more_cpu_in_python, cpu=-1)],
    ),
    Act(
        "cpu4",
        [
            _queueing(cpu.limit_on_one_busy_and_32_light_threads, 0),
            _queueing(cpu.limit_of_a_slice_on_python_processes, 0),
            _queueing(cpu.self_in_goroutines, -1),
        ],
    ),
]


def _apart(act: Act) -> list[Act]:
    return [
        Act(f"{act.name}.{number}", list(parts), act.trouble_seconds)
        for number, (_, parts) in enumerate(groupby(act.parts, lambda part: part.case))
    ]


# For a machine with one CPU: a case runs only with its healthy twin.
APART = bool(os.environ.get("PERFWATCH_INCIDENTS_APART"))
ACTS = [each for act in (BLOCKED, *CPU) for each in (_apart(act) if APART else [act])]
