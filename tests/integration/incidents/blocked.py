"""Incidents off the CPU. They do not disturb each other, so all run at once."""

import mmap
from pathlib import Path

from harness import Cgroup
from harness.cgroup import v1_mount
from harness.controllers import freezer, io_limit, memory_limit
from harness.http import free_port
from harness.waiter import uncached_file

from . import servers
from .disks import Disk
from .stage import PYTHON, C, Case, Scene
from .truth import Truth, finding, named, suffers

MIB = 1 << 20
MAP_LOCKED = 0x2000
CASES: list[Case] = []


def case(function: Case) -> Case:
    CASES.append(function)
    return function


def flood(scene: Scene, disk: Disk, source: Path | None = None) -> dict[str, object]:
    """At the onset dd begins to write to the disk, or to read `source`. Returns the culprit."""
    backup = scene.service("backup")
    if source:
        files = [f"if={source}", "of=/dev/null", "iflag=direct"]
    else:
        files = ["if=/dev/zero", f"of={disk.folder}/archive", "oflag=direct"]
    command = ["dd", *files, "bs=1M", "count=32", "status=none"]
    scene.at_onset.append(lambda: scene.spawn(backup, command))
    return named(backup, comm="dd")


def backend(scene: Scene, habit: object, address: object = None) -> tuple[Cgroup, object]:
    address = address or free_port()
    return scene.run("backend", PYTHON, "serve", address, habit), address


@case
def disk_commits_in_c_and_go_behind_direct_writes(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    api = scene.run("api", C, "commit", disk.folder / "api")
    queue = scene.run("queue", scene.stage.go, "commit", disk.folder / "queue")
    culprit = flood(scene, disk)
    return [suffers(each, "disk", culprit=culprit, device=disk.name) for each in (api, queue)]


@case
def disk_commits_in_python_behind_buffered_writes(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    api = scene.run("api", PYTHON, "commit", disk.folder / "log")
    backup = scene.run("backup", PYTHON, "back-up", disk.folder / "archive")
    wanted = finding("disk", api, culprit=named(backup), device=disk.name)
    return [Truth(api, [wanted]), Truth(scene.top, [wanted])]


@case
def disk_reads_in_c_behind_reads(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    data = uncached_file(disk.folder / "data", 24 * MIB)
    api = scene.run("api", C, "read", data)
    return [suffers(api, "disk", culprit=flood(scene, disk, data), device=disk.name)]


@case
def disk_under_postgresql(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    server, client = servers.postgres(scene, disk.folder)
    on_disk = finding("disk", server, culprit=flood(scene, disk), device=disk.name)
    on_server = finding("peer", client, culprit=named(server), cause=finding("disk", server))
    alone = [Truth(server, [on_disk]), Truth(client, [on_server])]
    return [*alone, Truth(scene.top, [on_disk, on_server])]


@case
def disk_limit_that_is_lowered_beside_a_busier_neighbour(scene: Scene) -> list[Truth]:
    disk = scene.fast_disk()
    data = uncached_file(disk.folder / "data", MIB)
    api = scene.service("api")
    limit = scene.keep(io_limit(api, data, 1024 * MIB))
    scene.start(api, C, "read", data, under=[limit])
    scene.run("logs", C, "commit", disk.folder / "log")
    scene.at_onset.append(lambda: limit.set(8192))
    return [suffers(api, "disk", limit=named(api, rbps=8192), culprit=None)]


def keep_cached(scene: Scene, path: Path) -> None:
    """Until the onset. A host that reclaims idle pages would otherwise start the trouble early."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | MAP_LOCKED, mmap.PROT_READ)
    scene.at_onset.insert(0, scene.keep(pages).close)


def thrash(scene: Scene, program: tuple[object, ...], limit_bytes: int) -> list[Truth]:
    data = uncached_file(scene.slow_disk().folder / "data", 32 * MIB)
    api = scene.service("api")
    limit = scene.keep(memory_limit(api, 64 * MIB))
    scene.start(api, program, "look-up", data, under=[limit])
    keep_cached(scene, data)
    scene.at_onset.append(lambda: limit.set(limit_bytes))
    return [suffers(api, "memory", limit=named(api, bytes=limit_bytes), culprit=None)]


@case
def memory_too_small_for_a_mapped_file_in_c(scene: Scene) -> list[Truth]:
    return thrash(scene, C, 12 * MIB)


@case
def memory_too_small_for_the_page_cache_in_python(scene: Scene) -> list[Truth]:
    return thrash(scene, PYTHON, 20 * MIB)


@case
def memory_of_go_taken_by_a_sibling(scene: Scene) -> list[Truth]:
    data = uncached_file(scene.slow_disk().folder / "data", 32 * MIB)
    api, cache = scene.service("api"), scene.service("cache")
    scene.keep(memory_limit(scene.top, 64 * MIB))
    places = [scene.keep(memory_limit(each, 1024 * MIB)) for each in (api, cache)]
    scene.start(api, scene.stage.go, "look-up", data, under=places[:1])
    keep_cached(scene, data)
    scene.start(cache, PYTHON, "grow", 40, under=places[1:])
    limit = named(scene.top, bytes=64 * MIB)
    return [suffers(api, "memory", limit=limit, culprit=named(cache))]


def leak(scene: Scene, program: tuple[object, ...], mode: str, **process: object) -> list[Truth]:
    api = scene.service("api")
    limit = scene.keep(memory_limit(api, 24 * MIB))
    pid = scene.start(api, program, mode, under=[limit])
    victim = process or {"pid": pid}
    return [suffers(api, "oom_kill", process=victim, kills=1, limit=named(api))]


@case
def oom_kill_of_c(scene: Scene) -> list[Truth]:
    return leak(scene, C, "leak")


@case
def oom_kill_of_go(scene: Scene) -> list[Truth]:
    return leak(scene, scene.stage.go, "leak")


@case
def oom_kill_of_a_python_worker(scene: Scene) -> list[Truth]:
    return leak(scene, PYTHON, "leaky-worker", comm=Path(PYTHON[0]).name)


@case
def lock_convoy_on_a_mutex_in_c(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", C, "mutex"), "lock", culprit=None, function="update_cart")]


@case
def lock_readers_behind_a_writer_in_c(scene: Scene) -> list[Truth]:
    return [suffers(scene.run("api", C, "rwlock"), "lock", culprit=None, function="use_catalog")]


@case
def lock_among_python_processes(scene: Scene) -> list[Truth]:
    api = scene.run("api", PYTHON, "lock-file", scene.folder / "lock", "lockf", "holder")
    return [suffers(api, "lock", culprit=None)]


@case
def lock_of_go_held_by_another_service(scene: Scene) -> list[Truth]:
    api = scene.run("api", scene.stage.go, "lock-file", scene.folder / "lock")
    cron = scene.run("cron", PYTHON, "lock-file", scene.folder / "lock", "flock", "holder")
    return [suffers(api, "lock", culprit=named(cron)), Truth(cron)]


@case
def peer_of_blocking_c(scene: Scene) -> list[Truth]:
    port = free_port()
    server = scene.run("backend", scene.stage.go, "serve", port)
    api = scene.run("api", C, "call", port)
    return [suffers(api, "peer", culprit=named(server)), Truth(server)]


@case
def peer_of_a_python_event_loop_on_a_unix_socket(scene: Scene) -> list[Truth]:
    server, path = backend(scene, "slow", scene.folder / "s")
    api = scene.run("api", PYTHON, "call-from-event-loop", path)
    return [suffers(api, "peer", culprit=named(server)), Truth(server)]


@case
def peer_upstream_of_nginx(scene: Scene) -> list[Truth]:
    upstream = free_port()
    server, _ = backend(scene, "slow", upstream)
    proxy, port = servers.nginx(scene, upstream)
    client = scene.run("client", scene.stage.go, "call", port)
    return [
        suffers(proxy, "peer", culprit=named(server)),
        suffers(client, "peer", culprit=named(proxy), cause=finding("peer", proxy)),
    ]


@case
def peer_that_is_slow_for_its_disk(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    server, port = backend(scene, disk.folder / "log")
    api = scene.run("api", PYTHON, "call", port)
    return [
        suffers(api, "peer", culprit=named(server), cause=finding("disk", server)),
        suffers(server, "disk", culprit=flood(scene, disk)),
    ]


@case
def peer_of_a_closed_loop(scene: Scene) -> list[Truth]:
    """It waits all the time in good health too."""
    server, port = backend(scene, "steady")
    return [suffers(scene.run("api", C, "call-nonstop", port), "peer", culprit=named(server))]


def freeze(
    scene: Scene,
    cgroup: Cgroup,
    program: tuple[object, ...],
    *arguments: object,
    whole: Cgroup | None = None,
    version: int | None = None,
) -> Truth:
    """Starts a program that is frozen at the onset, alone or with the `whole` of an ancestor."""
    control = scene.keep(freezer(whole or cgroup, version))
    scene.start(cgroup, program, *arguments, under=[control])
    scene.at_onset.append(lambda: control.set(True))
    scene.at_end.append(lambda: control.set(False))
    return suffers(cgroup, "frozen")


@case
def frozen_threads_in_c(scene: Scene) -> list[Truth]:
    version = 1 if v1_mount("freezer") else 2
    return [freeze(scene, scene.service("api"), C, "mutex", version=version)]


@case
def frozen_python_with_its_slice(scene: Scene) -> list[Truth]:
    return [freeze(scene, scene.service("api"), PYTHON, "grow", 0, whole=scene.top)]


@case
def frozen_backend_in_go(scene: Scene) -> list[Truth]:
    server, port = scene.service("backend"), free_port()
    frozen = freeze(scene, server, scene.stage.go, "serve", port)
    api = scene.run("api", C, "call", port)
    return [frozen, suffers(api, "peer", culprit=named(server), cause=finding("frozen", server))]


@case
def two_incidents_in_one_service(scene: Scene) -> list[Truth]:
    disk = scene.slow_disk()
    server, port = backend(scene, "slow")
    api = scene.run("api", C, "commit", disk.folder / "log")
    scene.start(api, C, "call", port)
    on_disk = finding("disk", api, culprit=flood(scene, disk))
    return [Truth(api, [on_disk, finding("peer", api, culprit=named(server))], in_order=False)]


@case
def two_incidents_in_two_services(scene: Scene) -> list[Truth]:
    frozen = freeze(scene, scene.service("worker"), C, "hog")
    convoy = finding("lock", scene.run("api", C, "mutex"))
    return [Truth(scene.top, [*frozen.findings, convoy], in_order=False)]


def idle_pool_with_open_connections(scene: Scene) -> list[Truth]:
    server, port = backend(scene, "quick")
    return [Truth(scene.run("api", PYTHON, "idle-pool", port)), Truth(server)]


def file_streamed_through_a_memory_limit(scene: Scene) -> list[Truth]:
    disk = scene.fast_disk()
    data = uncached_file(disk.folder / "data", 32 * MIB)
    job = scene.service("job")
    scene.start(job, PYTHON, "stream", data, under=[scene.keep(memory_limit(job, 12 * MIB))])
    return [Truth(job)]


# These look like trouble, and are none.
LOOKALIKES = [idle_pool_with_open_connections, file_streamed_through_a_memory_limit]
