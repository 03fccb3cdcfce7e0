"""The ways to name a cgroup, and names that are hostile text."""

import os
import secrets
import subprocess
import unicodedata

import pytest

from harness import Actor, Cgroup
from harness.prometheus import scrape

# Names are looked up across the whole host, so ours must be unlike any other.
TAG = secrets.token_hex(4)
DOCKER_ID, CONTAINERD_ID, BARE_ID = (secrets.token_hex(32) for _ in range(3))
SERVICE = f"system.slice/web{TAG}.service"
LAYOUT = [
    SERVICE,
    f"{SERVICE}/worker{TAG}",
    f"system.slice/web{TAG}-helper.service",
    f"system.slice/session{TAG}.scope",
    f"system.slice/docker-{DOCKER_ID}.scope",
    f"kubepods.slice/cri-containerd-{CONTAINERD_ID}.scope",
    f"docker/{BARE_ID}",
    f"east/twin{TAG}.service",
    f"west/twin{TAG}.service",
]

# A name, and how every output spells it.
HOSTILE = {
    b'quote"and\\backslash': 'quote"and\\backslash',
    b"escape\x1b[2J\x07": r"escape\x1b[2J\x07",
    b"tab\tand\rreturn": r"tab\x09and\x0dreturn",
    b"invalid\xff": r"invalid\xff",
    b"invalid\xfe": r"invalid\xfe",
    rb"invalid\xff": r"invalid\x5cxff",
    rb"systemd\x2dstyle.service": r"systemd\x2dstyle.service",
    "c1\u009b-bidi\u202e".encode(): r"c1\xc2\x9b-bidi\xe2\x80\xae",
    "naïve-日本語".encode(): "naïve-日本語",
    b"a b+c&d=%s%2F#?{},": "a b+c&d=%s%2F#?{},",
    b"trailing space ": "trailing space ",
    b"\x01" * 255: r"\x01" * 255,
}


@pytest.fixture(scope="module")
def tree(daemon):
    with daemon.hierarchy.private_subtree() as top:
        daemon.wait_until_known(*(top.child(path) for path in LAYOUT))
        yield top


@pytest.fixture(scope="module")
def hostile(daemon):
    """A cgroup with a child of each hostile name, in which a hostile process has run."""
    with daemon.hierarchy.private_subtree() as top:
        children = [top.child(os.fsdecode(name)) for name in HOSTILE]
        with Actor() as actor:
            actor.do("name", os.fsdecode(b'e\x1b[2J"\xff'))
            for child in children:
                child.add(actor.pid)
                actor.do("spin", 0.03)
        daemon.settle()
        yield top


@pytest.mark.parametrize(
    "name, path",
    [
        pytest.param("{top}/" + SERVICE, SERVICE, id="path"),
        pytest.param("{top}/" + SERVICE + "/", SERVICE, id="trailing-slash"),
        pytest.param("{relative_top}/" + SERVICE, SERVICE, id="no-leading-slash"),
        pytest.param("{mount}{top}/" + SERVICE, SERVICE, id="with-mount-point"),
        pytest.param(f"worker{TAG}", LAYOUT[1], id="last-component"),
        pytest.param(f"web{TAG}.service", SERVICE, id="unit"),
        pytest.param(f"web{TAG}", SERVICE, id="service-without-suffix"),
        pytest.param(f"session{TAG}", LAYOUT[3], id="scope-without-suffix"),
        pytest.param(DOCKER_ID[:12], LAYOUT[4], id="docker-id-prefix"),
        pytest.param(DOCKER_ID, LAYOUT[4], id="docker-id"),
        pytest.param(CONTAINERD_ID[:12], LAYOUT[5], id="containerd-id-prefix"),
        pytest.param(BARE_ID[:12], LAYOUT[6], id="cgroupfs-driver-id-prefix"),
    ],
)
def test_a_name_finds_its_cgroup(daemon, tree, name, path):
    typed = name.format(top=tree.path, relative_top=tree.path[1:], mount=daemon.hierarchy.mount)
    assert daemon.top(cgroup=typed)["cgroup"] == f"{tree.path}/{path}"


def test_a_process_names_its_cgroup(daemon, tree):
    worker = Cgroup(tree.hierarchy, f"{tree.path}/{LAYOUT[1]}")
    with Actor(worker) as actor:
        assert daemon.top(cgroup_of=actor.pid)["cgroup"] == worker.path
    reply = daemon.get("/v1/top", cgroup_of=actor.pid)
    assert reply.status in (400, 404)
    assert str(actor.pid) in reply.json()["error"]["message"]


def test_several_matches_are_listed(daemon, tree):
    message = daemon.get("/v1/top", cgroup=f"twin{TAG}").error(409, "ambiguous_cgroup")
    for side in ("east", "west"):
        assert f"{tree.path}/{side}/twin{TAG}.service" in message


def test_no_match_offers_the_nearest(daemon, tree):
    message = daemon.get("/v1/top", cgroup=f"wbe{TAG}.service").error(404, "no_such_cgroup")
    assert f"wbe{TAG}.service" in message
    assert f"web{TAG}.service" in message


def test_hostile_names_stay_distinct_and_can_be_passed_back(daemon, hostile):
    rows = daemon.rows(hostile)
    del rows[hostile.path]
    assert {path: row["name"] for path, row in rows.items()} == {
        f"{hostile.path}/{spelling}": spelling for spelling in HOSTILE.values()
    }
    for path in rows:
        assert daemon.top(cgroup=path)["cgroup"] == path


def test_a_hostile_process_name_is_escaped(daemon, hostile):
    processes = daemon.top(cgroup=hostile.path, since="5m")["processes"]
    assert {process["comm"] for process in processes} == {r'e\x1b[2J"\xff'}


def test_a_hostile_name_in_an_error_is_escaped(daemon):
    reply = daemon.get("/v1/top", cgroup=os.fsdecode(b"absent\x1b[2J\xff"))
    assert r"absent\x1b[2J\xff" in reply.error(404, "no_such_cgroup")


def test_hostile_names_give_valid_metrics(daemon, hostile, needs):
    samples = scrape(daemon)
    for spelling in HOSTILE.values():
        assert samples["perfwatch_cgroup_cpu_seconds_total", f"{hostile.path}/{spelling}"] > 0

    text = daemon.get("/metrics").text
    assert not [c for c in set(text) - {"\n"} if unicodedata.category(c) in ("Cc", "Cf")]
    needs("promtool")
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text.encode(), capture_output=True
    )
    assert check.returncode == 0, check.stdout + check.stderr
