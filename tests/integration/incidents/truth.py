"""What a case knows to be true, and the comparison of a reply of /v1/why with that."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import Cgroup, proc
from harness.waiter import stalled_seconds

ONSET_ERROR_MAX_SECONDS = 2
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))

# The kernel's accounts that show a finding to be true though no case staged it. A slow peer's own
# waits count too. Pressure counts threads that wait at the same time once, so half is enough.
ACCOUNTS = {
    "cpu_neighbour": ["wait"],
    "cpu_self": ["wait"],
    "cpu_steal": ["steal"],
    "disk": ["disk"],
    "memory": ["memory", "disk"],  # a host may reclaim idle pages though it has plenty
    "peer": ["wait", "steal", "disk"],
}
CONFIRMED_SHARE_MIN = 0.5


def finding(kind: str, cgroup: Cgroup, **fields: object) -> dict[str, object]:
    """The fields that a finding must have."""
    return {"kind": kind, "cgroup": cgroup.path, **fields}


def named(cgroup: Cgroup, **fields: object) -> dict[str, object]:
    return {"cgroup": cgroup.path, **fields}


@dataclass
class Truth:
    """The findings with which the answer about a cgroup starts. A healthy one has none."""

    cgroup: Cgroup
    findings: list[dict[str, object]] = field(default_factory=list)
    in_order: bool = True
    bystander: Cgroup | None = None  # no finding may blame it


def suffers(cgroup: Cgroup, kind: str, **fields: object) -> Truth:
    return Truth(cgroup, [finding(kind, cgroup, **fields)])


def as_far_as_the_kernel_shows(truth: Truth) -> Truth:
    """What the manual says that an older kernel cannot show must be left out, and not guessed."""
    findings = truth.findings
    if KERNEL < (5, 15):
        findings = [each for each in findings if each["kind"] != "lock"]
    if KERNEL < (5, 12):
        unseen = {"culprit": None, "device": None}
        findings = [each | unseen if each["kind"] == "disk" else each for each in findings]
    return replace(truth, findings=findings)


def read_accounts(cgroup: Cgroup) -> Counter[str]:
    """The kernel's totals, in milliseconds."""
    accounts = Counter(steal=int(1000 * proc.stolen_seconds()))
    threads = "cgroup.threads" if cgroup.hierarchy.version == 2 else "tasks"
    for thread in (cgroup.directory / threads).read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):
            schedstat = Path(f"/proc/{thread}/schedstat").read_text()
            accounts["wait"] += int(schedstat.split()[1]) // 1_000_000
    with suppress(OSError):  # no pressure files
        accounts["disk"] = int(1000 * stalled_seconds(cgroup, "io"))
        accounts["memory"] = int(1000 * stalled_seconds(cgroup, "memory"))
    return accounts


def has_fields(actual: Any, wanted: object) -> bool:
    if isinstance(wanted, dict):
        return bool(actual) and all(has_fields(actual.get(key), wanted[key]) for key in wanted)
    return bool(actual == wanted)


def is_disturbance(found: Any, accounts: dict[str, Counter[str]], staged: set[str]) -> bool:
    """Whether the machine really held the cgroup back so, by the kernel's own account."""
    # A backup that cannot be seen to be the culprit is one more that waits for the disk.
    is_unseen_culprit = KERNEL < (5, 12) and found["cgroup"].endswith("/backup.service")
    if found["kind"] in staged and not is_unseen_culprit:
        return False
    parties = {found["cgroup"]}
    if found["kind"] == "peer" and found["culprit"]:
        parties.add(found["culprit"]["cgroup"])
    if found["kind"] == "memory" and not accounts[found["cgroup"]]["memory"]:
        return False
    names = ACCOUNTS.get(found["kind"], [])
    ms = sum(accounts[path][name] for path in parties & accounts.keys() for name in names)
    return bool(ms > 0 and ms >= CONFIRMED_SHARE_MIN * 1000 * found["seconds"])


def check(truth: Truth, findings: list[Any], onset: tuple[float, float]) -> None:
    """`onset` is when the trouble began, at the earliest and at the latest."""
    told = "\n".join(str(each) for each in findings) or "no finding"
    leading, rest = findings[: len(truth.findings)], findings[len(truth.findings):]

    for rank, wanted in enumerate(truth.findings):
        candidates = leading[rank:][:1] if truth.in_order else leading
        found = next((each for each in candidates if has_fields(each, wanted)), None)
        assert found, f"wanted {wanted} in place {rank + 1}, and got:\n{told}"
        error = max(onset[0] - (found["onset"] or 0), (found["onset"] or 0) - onset[1])
        assert error <= ONSET_ERROR_MAX_SECONDS, f"the onset is {error:.1f} s off:\n{told}"
    assert all(truth.findings and "cause" in each for each in rest), f"too much is found:\n{told}"
