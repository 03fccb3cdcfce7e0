perfwatch-api(7)

# NAME

perfwatch-api - the HTTP routes of perfwatchd

# SYNOPSIS

*curl --unix-socket /run/perfwatch/perfwatchd.sock* http://localhost/v1/top

# CONVENTIONS

The API is backward compatible: later releases may add routes, parameters and
fields, but keep the ones described here.

*Values*
	A value is a total over the reply's time span, in seconds or events, never a
	rate. Timestamps are Unix seconds. A cgroup includes its descendants, live and
	removed. A cgroup that is removed and recreated at the same path, such as a
	restarted service, continues the same history.

*Unknown values*
	An unknown value is *null*, with the reason under *unavailable*. A multiplexed
	hardware event is scaled to the whole span, and *coverage* gives the fraction of
	the time that it was counted.

*Names*
	In cgroup, process and symbol names, control characters and invalid UTF-8 are
	escaped byte by byte as *\\xNN*. A backslash becomes *\\x5c* only if it could be
	mistaken for such an escape. Escaped paths are accepted as parameters.

*cgroup*
	A path, with or without the leading slash or the mount point; its last
	components; a unit name, with or without its suffix; or a container or pod, by
	the end of _namespace_/_pod_/_container_, the start of its id, or as
	_containerd://ID_. Living cgroups win over removed ones. If no cgroup has the
	name, it is that of a process that the sampler has seen, and means its cgroup.
	The default is the root.

*unit*, *pid*, *cgroup_of*
	In place of *cgroup*, on every route that takes it: a systemd unit (_foo_ is
	_foo.service_ first), or a process id. *pid* and *cgroup_of* are the same.

*since*, *until*
	An age (*90s*, *1h30m*, *10 min ago*), *now*, *@*_unix-seconds_, RFC 3339, or any
	other time of *perfwatchctl*(1). *today*, *yesterday 14:05* and *Dec 25 19:19:00*
	are in the host's time zone unless they end in another, and a date in digits must
	name its zone. The span is widened to whole steps of history, and *from* and *to*
	give what the reply really covers. The newest step is up to a second old.

*at*
	In place of *since* and *until*: the five minutes around this time.

*shortfall*
	In the replies of top, series, why and profile: null, or the span that was asked
	for (*from*, *to*), the *missing_seconds* of it, and a *reason*, such as that the
	daemon was not running. Every format also has it as a sentence in the header
	*Perfwatch-Shortfall*. A span with nothing in it is the error beyond_history.

# ERRORS

An error is a 4xx or 5xx status with *{"error": {"code": ..., "message": ...}}*.

[[ *Status*
:[ *Codes*
|  400
:  bad_parameter, also for an unknown one
|  403
:  forbidden
|  404
:  no_such_route, no_such_cgroup, no_such_process, no_such_capture, beyond_history
|  405
:  method_not_allowed
|  409
:  ambiguous_cgroup
|  422
:  cannot_capture
|  429
:  too_many
|  503
:  out_of_memory, archive_unavailable

# ROUTES

## GET /v1/top

Parameters: *cgroup* or *cgroup_of*, *since* (5s), *until*, *sort* (a metric, or
*path*; the default is CPU time), *limit* (rows) and *depth* (levels below the
cgroup).

*cgroups* has a row for the cgroup and each descendant, with *path*, *name*,
*removed* and these *metrics*:

[[ *Metric*
:[ *Meaning*
|  cpu_seconds
:  CPU time, as in cpu.stat
|  wait_seconds
:  run-queue wait: time runnable but not running, summed over tasks
|  context_switches
:  times that a task was switched off a CPU
|  cpu_migrations
:  task migrations between CPUs
|  page_faults
:  minor and major page faults
|  major_faults
:  page faults that needed I/O
|  throttled_seconds
:  time throttled by a CPU limit, summed over CPUs, as in cpu.stat; included in the wait
|  disk_wait_seconds
:  time asleep on storage: reads, writes, fsync and writeback throttling; summed over threads
|  memory_wait_seconds
:  time stalled for want of memory: reclaim, swap and pages read again; summed over threads
|  lock_wait_seconds
:  time asleep on a mutex, a file lock or a kernel lock; summed over threads
|  peer_wait_seconds
:  time waiting for answers on TCP and Unix connections that it opened; summed over connections
|  frozen_seconds
:  time for which it or a descendant was frozen, counted once
|  read_bytes
:  bytes read from storage, as in /proc/PID/io
|  write_bytes
:  bytes written to storage, as in /proc/PID/io
|  oom_kills
:  processes killed for want of memory
|  memory_bytes
:  the most memory that it was seen to use in the span, with its page cache; null without a memory cgroup of its own
|  wait_p50_seconds, wait_p99_seconds
:  median and 99th percentile run-queue latency, from a histogram with two buckets per power of two; null if nothing waited
|  cycles, instructions, cache_misses, branch_misses
:  from hardware counters

The row of a container or pod has its readable *name*, or else its short id, and
a *container* with *id*, *runtime*, *name*, *pod*, *namespace* and *image*, each
null where unknown.

Each configured event follows the metrics, under its name as configured. The
reply also has:

*processes*
	The 20 processes with the most samples: *pid*, *comm*, *cgroup* and *samples*.
	Short processes of one name that come in a storm are one entry, with
	*short_lived* and a *pid* of 0.

*functions*
	The 20 functions with the most self samples: *name*, *object* and *samples*.

*samples*, *sample_hz*
	The total number of samples, and the mean sampling rate in the span.

*lost_records*
	Records lost during the span.

*gap_seconds*
	Time in the span without data, because the daemon or the machine was paused.

## GET /v1/series

Parameters: *cgroup* or *cgroup_of*, *metric* (one of the above; CPU time by
default), *since* (10m), *until* and *step* (whole seconds; by default the finest
that is kept, up to 1,500 points).

*points* lists *from*, *to* and *value*, oldest first. Steps are aligned to the
clock. Older points are wider if history no longer has the requested resolution.
If the daemon or the machine was paused, *value* is null, or excludes the point's
*gap_seconds*. The reply also has *cgroup*, *metric*, *step_seconds* and
*unavailable*.

## GET /v1/why

Parameters: *cgroup* or *cgroup_of*, *since* (1m) and *until*.

*findings* lists what held the cgroup or its descendants back, most important
first; with no cgroup, it covers the host. *summary* is the first finding in one
sentence, ending in *next_command*. Without findings it says so, and what could
not be seen. *findings_left_out* counts smaller ones past the 20 listed.

Each finding has its *kind*, the deepest *cgroup* that shows it, its own *summary*
and *next_command*, and:

*seconds*, *usual_seconds*
	Its size in the span, summed over threads, and what the time before gives for a
	span as long (null without such time). An OOM kill has 0 seconds.

*slowdown*
	Only for one that always waited about as much, in a closed loop: how many times
	longer each request or byte now takes.

*onset*, *end*
	When it began (null if before history does) and ended (null if it goes on).

*culprit*
	Its *cgroup*, *comm* and *share*, and for a peer its *address*. Null without
	evidence for one.

*cause*
	If another finding explains this one, the *kind* and *cgroup* of that.

[[ *kind*
:[ *What happened*
|  cpu_neighbour
:  other cgroups had the CPU; the culprit is the main one
|  cpu_self
:  its own threads queued for a CPU
|  cpu_limit
:  a CPU quota throttled it; limit has cgroup and cpus
|  cpu_steal
:  the hypervisor took the CPU
|  disk
:  it waited for the device; the culprit loaded that device, and may be itself; an I/O limit that was reached has cgroup and one of rbps, wbps, riops and wiops
|  memory
:  it reclaimed, swapped or read evicted pages again, which includes that wait for the disk; limit has cgroup and bytes; the culprit took the memory
|  oom_kill
:  so many kills; process has pid and comm of the first
|  lock
:  it queued on a lock in function; the culprit held it, if that is another cgroup
|  peer
:  answers took latency_seconds on average; the culprit gave them
|  frozen
:  it was frozen, as part of the cgroup frozen_with
|  more_cpu
:  it took far more CPU time than usual; function is what grew; garbage_collector is true if most of the growth was there

*causes* breaks
down *wait_seconds*, largest first, each with its *share* and *seconds*. It is
empty if the wait was negligible or the engine cannot attribute it.

[[ *kind*
:[ *Cause of the wait*
|  neighbour
:  tasks of another cgroup, which is named, were on the CPU
|  self
:  the cgroup's own threads, or its descendants', were on the CPU
|  throttled
:  a CPU limit; limit is the path of the cgroup whose limit throttled it most
|  wakeup
:  wake-up latency of an idle CPU
|  others
:  other cgroups, too small or removed too long ago to be named

*neighbour_process* is the busiest process of the main neighbour.

*changes* lists up to five metrics (including *ipc*) that differ by 20% or more
from the preceding span, *before*. Each has its *metric*, its *value*, and its
value *before*, scaled to the same duration.

*pressure* has the PSI stall times *some_seconds* and *full_seconds* for *cpu*,
*memory* and *io*.

Each of these is null if unknown, with the reason in *unavailable*. The reply also
has *cpu_seconds*, each kind of wait, *oom_kills*, the two wait percentiles,
*gap_seconds* and *lost_records*.

*restarts* lists up to 16 in the span, each with its *kind* (*reboot*, *daemon* or
*service*), the *cgroup* of a service, and *at*: the start of the step of history
in which it was back. The services are the one asked about and those of the
findings.

## GET /v1/profile

Parameters: *cgroup* or *cgroup_of*, *since* (5m), *until*, and *format*. Instead
of a past span, *seconds*=_n_ waits for the next _n_ whole seconds, up to 600, and
returns those. A frame without a name is called _object_*+0x*_offset_. A stack
whose callers could not all be found starts with the frame *[cut short]*.
*limit* keeps only that many of the hottest stacks; the totals still count all.

*kind* is *cpu*, the default, or *blocked*: the stacks of threads that wait, ending
in the frame *[disk]*, *[memory]*, *[lock]* or *[peer]*. Its samples are
milliseconds. In JSON each of its stacks has a *waiting_frame*: the innermost frame
that is not the kernel's or a library's way to wait.

*json*, the default
	*stacks*, hottest first, each with *comm*, *cgroup*, *samples*, *cut_short* and
	*frames*, outermost first, as indices into the reply's *frames*: these have *name*,
	*object*, *path*, *build_id* and *offset*, and *file* and *line* where known. A
	stack of a container has its readable name in *container*. The reply also has *kind*, *samples*,
	*cut_short_samples*, *lost_records*, *sample_hz*, *history_from*, and
	*perf_map_samples*: those with a name from a perf map.

	If over a tenth of the samples lack names or callers, *gaps* lists up to five
	causes, largest first, each with *missing* (*names* or *callers*), *samples*, *comm*,
	*path*, a fixed *reason* code, its *cause* in words, and a *remedy* or *null*. The
	*note* says the same, one remark a line. It also says why there are no samples, and
	when a perf map was used; otherwise it is *null*.

*folded*
	A line _comm_*;*_outer_*;*...*;*_leaf_ _samples_ for each stack. A semicolon in a name
	is written as *\\x3b*. With *by=cgroup* each line starts with the path of its
	cgroup, so that services with one process name stay apart.

*pprof*
	Gzipped, with a mapping and build id for each file, and the labels *cgroup* and
	*comm*. CPU time is samples divided by the mean sampling rate of the span. A comment
	gives the samples, the stacks cut short and the records lost, and another the note.

	*max_samples* and *max_bytes* (before compression; 64K or more) bound its size and
	keep its totals. The coldest stacks then become one sample for each cgroup, in the
	function *[other]*. Cgroups for which even that has no room share one such sample.

## GET /debug/pprof/profile

The same as */v1/profile*, but the default *format* is *pprof*.

## GET /v1/export

Parameters: *cgroup* or *cgroup_of*, *since* (10m) and *until*.

One file with the whole span, for *perfwatchd --replay*. It is in the finest steps
that are kept, that make at most 7,200, and that fit in 64 MiB. It also has coarser
history from up to a week before and a little after, from which *why* tells what is
usual. With a cgroup it has that subtree, and those that caused a twentieth or more
of one of its kinds of wait; other neighbours are mere names. If the archive cannot
be read the export fails. The first byte may take up to a minute.

## GET /v1/status

The daemon's state and health:

- *version*, *hierarchy* and *cpus*.
- *engine*, and *engine_note*: why *auto* fell back.
- *cgroups*, *removed_cgroups*, and *folded_cgroups*: those over a limit, which
  are counted in an ancestor.
- *uncounted*: the cgroups whose metrics are unknown.
- *lost_records*, *throttled_records*, and *missed_switches*: context switches
  for which the kernel did not run the BPF program.
- *events*, each with its *state* and *reason*, and the *sampler*. Its
  *rate_divisor* is above 1 while overload has lowered the rate to that fraction of
  *hz*. Each sample then counts that many times, in every reply.
- *daemon* and *worker*: resource use of the daemon, and of its symbol workers
  together. There are *count* of those, and *pid* is the first one's. Memory that they
  share counts for each.
- *history* and *profiles*: how far back each goes.
- *replies*: the memory that replies under way hold, and its limit.
- *host*, *kernel*, *architecture*, *time_zone* and *utc_offset_seconds*.
- *archive*: null, or its *path*, *bytes*, *size_limit_bytes* and *keep_seconds*;
  *from* and *to*, the time that it holds; *error*, while it cannot be written; and
  *damaged*, while a damaged file lies set aside.

A replay has only *version*, the host's fields, *cpus*, *history*, and *replay*:
the file's *path*, *from*, *to*, *step_seconds* and *cgroup*.

## GET /metrics

Per-cgroup counters, container names and the daemon's health in the Prometheus
text format, gzipped if the client accepts it.
_/usr/share/doc/perfwatch/monitoring.md_ lists the series.

# SEE ALSO

*perfwatch-captures*(7) for */v1/captures* and */v1/events*, *perfwatchd*(8),
*perfwatchctl*(1)
