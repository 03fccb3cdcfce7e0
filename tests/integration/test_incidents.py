"""`why` on the staged incidents of incidents/, and on the same services in good health.

An act runs when its first test asks for it. tools/incidents repeats this file and counts.
"""

import shlex
from contextlib import ExitStack

import pytest

from incidents.acts import ACTS, APART, BLOCKED
from incidents.stage import Stage, perform

pytestmark = [pytest.mark.alone, pytest.mark.plain]

PARTS = [
    pytest.param(act, part, id=f"{act.name}-{part.name}") for act in ACTS for part in act.parts
]


@pytest.fixture(scope="module")
def outcome_of(root):
    """Each act is performed once, even if that fails."""
    outcomes = {}

    def get(act):
        if act.name not in outcomes:
            outcomes[act.name] = None
            outcomes[act.name] = perform(stage, act)
        if not outcomes[act.name]:
            pytest.fail("the act failed in an earlier test", pytrace=False)
        return outcomes[act.name]

    with ExitStack() as stack:
        stage = Stage(stack)
        yield get


@pytest.mark.parametrize("act, part", PARTS)
def test_case(request, outcome_of, contended_cpu, record_property, act, part):
    if not APART:
        request.getfixturevalue("two_cpus")
    for finding in outcome_of(act).check(part):
        record_property("disturbance", finding["summary"].partition("; next:")[0])


def span_flags(outcome):
    return ["--since", outcome.span["since"], "--until", outcome.span["until"]]


def test_blocked_host_has_the_incidents_and_none_of_the_healthy(outcome_of, terminal):
    outcome = outcome_of(BLOCKED)
    findings = outcome.findings("/", outcome.span)
    staged = [each for each in findings if each["cgroup"].startswith(outcome.top.path)]
    healthy = [each for each in staged if "-healthy/" in each["cgroup"]]

    assert "oom_kill" in [each["kind"] for each in staged]
    assert [each for each in healthy if not outcome.is_disturbance(each)] == []

    terminal.start(outcome.daemon.client.command("why", *span_flags(outcome)))
    terminal.showing("to the OOM killer", "Next: perfwatchctl", "more; add | less", "Span")


def test_blocked_next_commands_work_as_printed(outcome_of):
    outcome = outcome_of(BLOCKED)
    by_kind = {
        each["kind"]: each["next_command"]
        for truths in outcome.truths.values()
        for each in outcome.findings(truths[0].cgroup.path, outcome.span)
    }
    for command in by_kind.values():
        result = outcome.daemon.client.run(*shlex.split(command)[1:])
        assert result.returncode == 0 and result.stdout, f"{command}: {result.stderr}"
