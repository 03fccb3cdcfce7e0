perfwatchctl(1)

# NAME

perfwatchctl - ask perfwatchd what each cgroup has been doing

# SYNOPSIS

*perfwatchctl* [*--socket* _path_] _verb_ [_flags_]

# DESCRIPTION

*perfwatchctl* sends one request to *perfwatchd*(8) and shows the reply. It
needs no privilege beyond access to the daemon's socket, which root and the
group *perfwatch* have.

These flags go before or after any verb:

*--json*
	Print the daemon's reply on one line. It holds amounts in the span, in
	seconds and events, rather than rates. An unknown value is *null*.

*--socket* _path_
	The daemon's socket. The default is *$PERFWATCH_SOCKET*, or else
	_/run/perfwatch/perfwatchd.sock_.

*-h*, *--help*
	Describe the program, or the verb.

*--version*
	Print the version.

# TOP

*perfwatchctl top* shows each cgroup's rates over a span, then the processes that
the sampler saw most. A cgroup includes its descendants, living and removed.

On a terminal the cgroups form a tree that is redrawn each second until you
press *q* or Ctrl-C, and that outlasts a restart of the daemon. Where room is
short, long names lose their middle, and the columns and rows that matter least
are left out with a note. A pipe gets one snapshot with whole paths, every row
and column, and no escape codes.

*--cgroup* _name_
	Show this cgroup and its descendants. See *NAMING A CGROUP*.

*--cgroup-of* _pid_
	Show the cgroup that this process is in, and its descendants.

*--since* _time_, *--until* _time_
	The span; by default the last five seconds. See *NAMING A TIME*. The first
	line of the output gives the span that is really covered.

*--sort* _metric_
	*cpu* (the default), *wait*, *switches*, *migrations*, *faults*, or a metric
	or event as *--json* names it, largest first; or *path*. In the tree, siblings
	are sorted.

*--limit* _n_
	Show only the first _n_ cgroups.

*--depth* _n_
	Show only _n_ levels of descendants.

*--once*
	Print one snapshot, even on a terminal.

## Columns

*CPU%*
	Time on a CPU. 100 is one whole CPU.

*WAIT%*
	Time that tasks were runnable and not running. 100 is one task waiting all
	the time.

*SWITCH/s*, *MIGR/s*
	Context switches, and moves between CPUs, a second. The suffixes k, M and G
	are powers of 1000.

*FAULT/s*, *MAJFLT/s*
	All page faults a second, and the major ones among them.

*IPC*, *CYCLE/s*, *INSTR/s*, *CMISS/s*, *BMISS/s*
	Instructions per cycle; cycles, instructions, cache misses and branch misses a
	second. They appear where the machine counts them.

_event_*/s*
	Each further event that the daemon is set to count.

*SHARE%*, *SAMPLES*
	A process's part of all the samples taken in the cgroup and span, and their
	number. A share of few samples is rough.

## Marks and notes

*-*
	Unknown, which is not zero. The reason is beneath the table.

*~*
	Scaled up from part of the span, because events took turns on a counter.

*(removed)*
	The cgroup is gone; the row shows what it did in the span.

*Gap*
	The daemon or the machine stood still for part of the span. Rates are averages
	over the whole span, gap included.

*Lost records*
	The kernel's buffers overflowed, so figures may be too low.

# STATUS

*perfwatchctl status* shows the engine in use and why, the cgroup hierarchy, the
events that are counted, the events and cgroups that are not and why, the
sampler, lost and throttled records, how far back history reaches, and the
daemon's own CPU time, memory and descriptors.

# NAMING A CGROUP

Give its path (_/system.slice/foo.service_), with or without the leading slash or
the mount point; its last component; or a unit's name without the suffix (_foo_).
If several cgroups match, the error lists them; if none does, it offers the
nearest.

Bytes of a name that could control a terminal, or are not UTF-8, are printed as
*\\xNN*. A whole path can be passed back as it was printed.

# NAMING A TIME

An age
	_90s_, _10m_, _1h30m_, _"10 min ago"_, or _now_.

A local time
	_14:05_ or _14:05:30_, the last time that the clock showed it, or
	_"2026-12-25 14:05"_. A time that a change of the clocks skipped or repeated is
	refused.

An absolute time
	RFC 3339 (_2026-12-25T14:05:00Z_), or _@1798207500_ in Unix seconds.

# EXIT STATUS

*0*
	Done, or the reader of the output went away.

*1*
	The request failed: no such cgroup, no permission to use the socket, or the
	output could not be written.

*2*
	Bad usage.

*3*
	No daemon: nothing listens on the socket, or it hung up, or it was silent for
	ten seconds.

# ENVIRONMENT

*PERFWATCH_SOCKET*
	The daemon's socket, unless *--socket* is given.

*TERM*
	If it is unset or *dumb*, *top* prints one snapshot.

*TZ*
	The time zone in which local times are read and shown.

# EXAMPLES

Watch one service and its processes:

	perfwatchctl top --cgroup nginx

Find who was short of CPU in the last five minutes:

	perfwatchctl top --since 5m --sort wait --limit 10 --once

Get a service's CPU seconds in the last minute:

```
perfwatchctl top --cgroup nginx --since 1m --depth 0 --json |
    jq '.cgroups[0].metrics.cpu_seconds'
```

# SEE ALSO

*perfwatchd*(8), *perfwatchd.conf*(5), *systemd-cgtop*(1), *perf-stat*(1)
