perfwatch-api(7)

# NAME

perfwatch-api - the HTTP routes of perfwatchd

# SYNOPSIS

*curl --unix-socket /run/perfwatch/perfwatchd.sock* http://localhost/v1/top

# CONVENTIONS

Later releases add routes, parameters and fields, and keep the ones described
here.

*Amounts*
	A value is the amount in the reply's span, in seconds or events, never a rate.
	Times are Unix seconds. A cgroup includes its descendants, living and removed. A
	path that is removed and made again continues as one cgroup.

*Unknown*
	What is not known is *null*, with the reason under *unavailable*. An event that
	had to share a hardware counter is scaled to the whole span, and *coverage* gives
	the share of the time in which it was really counted.

*Names*
	In the name of a cgroup, process or symbol, each byte of a control character or
	of invalid UTF-8 is written as *\\xNN*. A backslash is written as *\\x5c* only
	where it would read as such an escape. A printed path can be passed back.

*cgroup*, *cgroup_of*
	A path, with or without the leading slash or the mount point; its last
	components; a unit name, with or without its suffix; or a container or pod, by
	the end of _namespace_/_pod_/_container_ or the start of its id. Living cgroups
	win over removed ones. *cgroup_of* takes a process id instead. The default is the root.

*since*, *until*
	An age (*90s*, *1h30m*, *10 min ago*), *now*, *@*_unix-seconds_ or RFC 3339. The
	span is widened to whole steps of history, and *from* and *to* give what the
	reply really covers. The newest step is up to a second old.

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
:  out_of_memory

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
:  time on a CPU, as in cpu.stat
|  wait_seconds
:  time runnable and not running, summed over tasks; counted when a wait ends
|  context_switches
:  times that a task left a CPU
|  cpu_migrations
:  moves of a task to another CPU
|  page_faults
:  minor plus major
|  major_faults
:  those that waited for I/O
|  throttled_seconds
:  time that a CPU limit held it back, on each CPU, as in cpu.stat; part of its wait
|  wait_p50_seconds, wait_p99_seconds
:  the median and 99th percentile of single waits, from a histogram with two buckets for each doubling; null without waits
|  cycles, instructions, cache_misses, branch_misses
:  from hardware counters

The row of a container or pod has its readable *name*, or else its short id, and
a *container* with *id*, *runtime*, *name*, *pod*, *namespace* and *image*, each
null where unknown.

Each configured event follows the metrics, under its name as typed. *processes* lists the 20
hottest, with *pid*, *comm*, *cgroup* and *samples*, and *functions* the 20
hottest by their own samples, with *name*, *object* and *samples*; *samples* and
*sample_hz* beside them give the whole. *lost_records* were lost in the span, and in
*gap_seconds* of it the daemon or the machine stood still.

## GET /v1/series

Parameters: *cgroup* or *cgroup_of*, *metric* (one of the above; CPU time by
default), *since* (10m), *until* and *step* (whole seconds; by default the finest
that is kept, up to 1,500 points).

*points*, oldest first, have *from*, *to* and *value*. Steps are aligned to the
clock. Where history no longer has steps that fine, a point is wider. Where the
daemon or the machine stood still, *value* is null, or covers all but the point's
*gap_seconds*. The reply also has *cgroup*, *metric*, *step_seconds* and
*unavailable*.

## GET /v1/why

Parameters: *cgroup* or *cgroup_of*, *since* (1m) and *until*.

*summary* is one sentence that ends in *next_command*. *causes* splits
*wait_seconds*, largest first, each with its *share* and *seconds*. It is empty
where the cgroup hardly waited, or where the engine cannot know.

[[ *kind*
:[ *While the cgroup waited*
|  neighbour
:  the tasks of the given cgroup had the CPU
|  self
:  its own threads, or those of its descendants, had it
|  throttled
:  a CPU limit held it back; limit is the path of the main one
|  wakeup
:  the CPU was idle and had yet to wake
|  others
:  neighbours too small or too long gone to be named had it

*neighbour_process* is the hottest process of the main neighbour. *changes* lists
up to five figures, or *ipc*, that differ by a fifth or more from the span
*before*, each with its *metric*, its *value*, and its amount *before*, scaled to the
same length of time. *pressure* has *some_seconds* and *full_seconds* of stall for
*cpu*, *memory* and *io*. Each is null where it is unknown, with the reason in
*unavailable*. The reply also has *cpu_seconds*, *throttled_seconds*, the two
percentiles, *gap_seconds* and *lost_records*.

## GET /v1/profile

Parameters: *cgroup* or *cgroup_of*, *since* (5m), *until*, and *format*. Instead
of a past span, *seconds*=_n_ waits for the next _n_ whole seconds, up to 600, and
returns those. A frame without a name is called _object_*+0x*_offset_. A stack
whose callers could not all be found starts with the frame *[cut short]*.
*limit* keeps only that many of the hottest stacks; the totals still count all.

*json*, the default
	*stacks*, hottest first, each with *comm*, *cgroup*, *samples*, *cut_short* and
	*frames*, outermost first, as indices into the reply's *frames*: these have *name*,
	*object*, *path*, *build_id* and *offset*. Beside them stand *samples*,
	*cut_short_samples*, *lost_records*, *sample_hz*, *history_from*, and a *note* if
	there are no samples.

*folded*
	A line _comm_*;*_outer_*;*...*;*_leaf_ _samples_ for each stack. A semicolon in a name
	is written as *\\x3b*.

*pprof*
	Gzipped, with a mapping and build id for each file, and the labels *cgroup* and
	*comm*. CPU time is samples divided by the mean sampling rate of the span. A comment
	gives the samples, the stacks cut short and the records lost.

## GET /v1/status

*version*; *engine*, and in *engine_note* why *auto* fell back; *hierarchy*;
*cpus*; *cgroups*, *removed_cgroups*, and *folded_cgroups*, which are past a limit
and counted as part of an ancestor; *lost_records*, *throttled_records*,
and *missed_switches*, at which the kernel skipped the hook; the
*state* and *reason* of each of the *events*; the *sampler*; the cgroups that are
*uncounted*; the cost of the *daemon* and of its symbol *worker*; and how far back *history* and *profiles* reach.

## GET /metrics

Prometheus text, gzipped for a client that accepts that: the totals of each
cgroup, the names of containers, and the daemon's own health.
_/usr/share/doc/perfwatch/monitoring.md_ lists the series.

# SEE ALSO

*perfwatch-captures*(7) for */v1/captures* and */v1/events*, *perfwatchd*(8),
*perfwatchctl*(1)
