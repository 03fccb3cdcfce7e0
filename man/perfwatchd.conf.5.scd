perfwatchd.conf(5)

# NAME

perfwatchd.conf - settings of the perfwatch daemon

# DESCRIPTION

_/etc/perfwatch/perfwatchd.conf_ is optional. It holds *key = value* lines under
*[section]* headings, in UTF-8. Keys before any heading belong to *[daemon]*. A
comment starts with *#* or *;*, at the start of a line or after a space.

Letter case, indentation, CRLF line ends and quotes around a value do not
matter, and *-* and *\_* in a key are the same. An unknown key, or one that is
set twice, is an error.

Check a file with *perfwatchd --check-config*, and apply it with *systemctl
reload perfwatchd*. Changing *socket*, *hierarchy* or the step of a history tier
needs a restart.

# [daemon]

*socket* = _path_
	Path of the Unix socket. The default is _/run/perfwatch/perfwatchd.sock_. It is
	ignored if systemd passes a socket.

*listen* = _address_:_port_
	Also serve */metrics* over TCP, without authentication: *127.0.0.1:9464*,
	*[::1]:9464*, or *:9464* for every IPv4 address. Off by default. It is ignored
	if systemd passes a TCP socket.

*listen-profiles* = *yes*|*no*
	Whether *listen* serves */v1/profile* too. The default is *no*, since profiles
	show what every process is doing.

*log-level* = *error*|*warning*|*notice*|*info*|*debug*
	The default is *info*.

*engine* = *auto*|*bpf*|*perf*
	How metrics are collected. The overhead of *bpf* does not grow with the number
	of cgroups, but it needs Linux 5.10 with BTF. *perf* opens events for each cgroup
	on each CPU, and cannot measure run-queue wait. *auto*, the default, uses *bpf*
	if possible; *perfwatchctl status* shows the reason for a fallback.

*hierarchy* = *auto*|*unified*|_controller_
	The cgroup hierarchy to monitor. *auto* uses v2 if it is mounted, as on hybrid
	hosts. On a v1-only host it uses *pids* under systemd, which has a cgroup there
	for every service, and otherwise *perf_event*. The *perf* engine can monitor only
	the hierarchy that has the *perf_event* controller.

*events* = _list_
	Up to eight more events to count for every cgroup, separated by commas and named
	as *perf*(1) or libpfm4 name them. An unknown name is an error. An event that
	this machine cannot count is reported as unknown, with the reason.

*hardware-counters* = *yes*|*no*
	Whether to count cycles, instructions, cache misses and branch misses, and to
	sample on cycles, where the machine can. The default is *yes*. The counters are
	read at each switch between cgroups, which is slow under some hypervisors.

	These events occupy PMU counters: one per event with the *bpf* engine, as many
	again for each level of the cgroup tree with the *perf* engine, and one for
	sampling. If none is left, *perf stat* on a single process prints "not counted".
	To avoid that, pin its event, as in *-e instructions:D*, or count a cgroup or a CPU.

	The work of virtual machines on this host is counted, except on a PMU that cannot
	do so, and where KVM has *enable_mediated_pmu* on: such a count would keep guests
	from starting. Load KVM's module before the daemon starts.

	Some hypervisors give counts that no CPU can make: more than ten cycles a
	nanosecond, or none at all. These are left out, like time without a counter, so
	the metric has a lower coverage or is unknown. The log says so once.

*sample-hz* = _n_
	Stack samples per second on each CPU, up to 1000. The default is 49, and 0 turns
	profiling off. If the daemon cannot keep up, it samples at a half, a quarter and
	so on of this rate, and counts each sample that many times more. The CPUs together
	keep at least 1024 samples a second. *perfwatchctl status* shows a lowered rate.

*isolated-cpus* = _list_
	CPUs that the *bpf* engine and the sampler must not interrupt after start-up,
	such as *2-5,8*. Those in the kernel's *isolcpus=* and *nohz_full=* are always
	included. CPU time, wait, context switches and faults are still counted on these
	CPUs. They are not sampled, and perf events report a lower coverage. The daemon
	and its worker run on the other CPUs, if they are allowed any.

	With *nohz_full=* the other CPUs are sampled on cpu-clock, because sampling cycles
	by frequency would restart the timer tick on every CPU.

*max-descriptors* = _n_
	Maximum number of file descriptors for the *perf* engine. The default is 16384,
	or less if the open-file limit is low. Each cgroup needs five per CPU, plus one
	per event and CPU. Cgroups that do not fit have unknown metrics, and
	*perfwatchctl status* lists them.

*state-dir* = _path_
	The folder of the archive, which is made if need be. The default is
	*$STATE_DIRECTORY*, which the systemd unit sets. With neither, or with *off*,
	history is in memory only. Changing it needs a restart.

# [archive]

*size* = _size_
	The most disk space that the archive takes, 2M or more. The default is 1G. Past
	it, the finest steps of the oldest history go first.

*keep* = _duration_
	How much recorded time is kept. The default is 31d. Time when the daemon was not
	running does not count, so no wrong clock can make history expire.

# [history]

This is history in memory. The archive has steps of its own.

*tiers* = _step_ *for* _duration_, ...
	The resolution (_step_) and retention of history, in up to five tiers. The
	default is *1s for 10m, 10s for 2h, 1m for 24h*. The first step must be 1 s, and
	each later one a multiple of the previous. If the last tier holds 300 steps or
	more, the daemon adds a tier 30 times coarser to speed up long queries.

*memory* = _size_
	Memory limit for history. The default, *auto*, is 1M for each CPU and at least
	64M. The automatic budgets grow only as far as they fit together in a third of the
	daemon's *MemoryMax=*, or of the machine's memory. At the limit, the oldest data of
	the finest tier is dropped first. *perfwatchctl status* shows how far back each
	tier goes.

# [profiles]

*keep* = _duration_
	How long profiles are kept, from *1m* to *24h*. The default is *1h*. Their
	resolution is 1 s for the last five minutes, and 10 s before that.

*memory* = _size_
	Memory limit for profiles. The default, *auto*, is 1.5M for each CPU and at least
	32M. At the limit, the oldest samples are dropped. If stacks need over half of it,
	the least recently seen show as *[forgotten]*. So do all stacks in memory after a
	reload that leaves them less room than they have taken.

*workers* = _number_
	How many processes unwind and name stacks, from 1 to 8. The default, *auto*, is one
	for each 64 CPUs. Raise it if *perfwatchctl status* often shows a lowered sampling
	rate. Each can take 128M. A change takes a restart.

# [containers]

Where the names of containers and pods are read from. Rootless runtimes are
looked for in their user's _~/.local/share_ and _/run/user_.
_/usr/share/doc/perfwatch/containers.md_ has the layouts.

*names* = *yes*|*no*
	The default is *yes*. With *no*, no file is read and new containers show as
	their short ids.

*root* = _folder_
	Prefix for all the folders below, such as _/host_ for a daemon that sees the
	host's file system there. The default is _/_.

*docker* = _folder_, ...
	Up to four data roots of Docker. The default is _/var/lib/docker_,
	_/var/snap/docker/common/var-lib-docker_.

*containerd* = _folder_, ...
	Up to four state folders of containerd. The default is _/run/containerd_,
	_/run/k3s/containerd_, _/run/k0s/containerd_,
	_/var/snap/microk8s/common/run/containerd_.

*storage* = _folder_, ...
	Up to four graph roots and run roots of Podman and CRI-O. The default is
	_/var/lib/containers/storage_, _/run/containers/storage_.

# [metrics]

Which cgroups */metrics* exports. The root is always exported. An excluded cgroup
still counts in its ancestors, and still shows in *perfwatchctl* and the JSON API.

*depth* = _n_|*all*
	Levels below the root: _/system.slice/foo.service_ is at 2. The default is *all*.

*include* = _pattern_, ...
	Export only these cgroups and their descendants. The default is all. Takes up to
	32 shell globs. One with a slash matches the full path, and one without matches a
	cgroup's name. Wildcards do not match a slash.

*exclude* = _pattern_, ...
	Do not export these cgroups or their descendants. This overrides *include*.

# EXAMPLE

```
[daemon]
listen = 127.0.0.1:9464
events = sched:sched_wakeup, dTLB-load-misses
```

# SEE ALSO

*perfwatchd*(8), *perfwatchctl*(1)
