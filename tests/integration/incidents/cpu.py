"""Incidents on the CPU. Each needs one to itself."""

from contextlib import suppress
from pathlib import Path

from harness import Cgroup
from harness.cgroup import cpu_limit

from .stage import PYTHON, C, Scene
from .truth import KERNEL, Truth, finding, named, suffers

# Before Linux 6.6 a task that wakes goes first, for as long as it uses less than its share.
HOGS = 3 if KERNEL >= (6, 6) else 12


def neighbour_of_c_and_python(scene: Scene) -> list[Truth]:
    victims = scene.run("api", C, "compute"), scene.run("web", PYTHON, "compute")
    batch = scene.service("batch")
    for _ in range(HOGS):
        scene.start(batch, C, "hog")
    culprit = named(batch, comm="service-c")
    alone = [suffers(each, "cpu_neighbour", culprit=culprit) for each in victims]
    return [*alone, Truth(scene.top, [each.findings[0] for each in alone], in_order=False)]


def neighbour_that_is_a_storm_of_short_processes(scene: Scene) -> list[Truth]:
    api, build = scene.run("api", C, "compute"), scene.service("build")
    storm = ["sh", "-c", "while :; do seq 1000000 >/dev/null; done"]
    scene.at_onset += [lambda: scene.spawn(build, storm)] * HOGS
    return [suffers(api, "cpu_neighbour", culprit=named(build, comm="seq"))]


def neighbour_in_the_root_cgroup(scene: Scene) -> list[Truth]:
    api, root = scene.run("api", C, "compute"), Cgroup(scene.top.hierarchy, "/")
    # These outweigh whole slices, so more would starve the daemon too.
    scene.at_onset += [lambda: scene.spawn(root, ["awk", "BEGIN { for (;;); }"])] * 3
    return [suffers(api, "cpu_neighbour", culprit=named(root, comm="awk"))]


def self_in_threads_of_c(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", C, "crowd"), "cpu_self", culprit=None)]


def self_in_goroutines(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", scene.stage.go, "crowd"), "cpu_self", culprit=None)]


def limit_on_one_busy_and_32_light_threads(scene: Scene) -> list[Truth]:
    """Its sibling has a quota too, which it never reaches, and an idle job takes what is left."""
    api, sibling = scene.service("api"), scene.service("sibling")
    limits = [scene.keep(cpu_limit(each, 0.3, favoured=True)) for each in (api, sibling)]
    scene.start(api, C, "one-busy", under=limits[:1])
    scene.start(sibling, PYTHON, "grow", 0, under=limits[1:])
    idle = scene.service("idle")
    pid = scene.start(idle, ("chrt", "--idle", "0", *C), "hog")
    with suppress(FileNotFoundError):
        Path(f"/proc/{pid}/autogroup").write_text("19")
    wanted = finding("cpu_limit", api, limit=named(api, cpus=0.3))
    return [Truth(api, [wanted], bystander=idle), Truth(sibling)]


def limit_of_a_slice_on_python_processes(scene: Scene) -> list[Truth]:
    api = scene.service("api")
    limit = scene.keep(cpu_limit(scene.top, 0.2, favoured=True))
    scene.start(api, PYTHON, "crowd", under=[limit])
    return [suffers(api, "cpu_limit", limit=named(scene.top, cpus=0.2))]


def more_cpu_in_c(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", C, "regress"), "more_cpu", function="match_routes")]


def more_cpu_in_python(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", PYTHON, "regress"), "more_cpu")]
