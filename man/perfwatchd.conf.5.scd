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
reload perfwatchd*. Changing *socket*, *hierarchy* or the steps of history takes a restart.

# [daemon]

*socket* = _path_
	Where to answer. The default is _/run/perfwatch/perfwatchd.sock_. A socket from
	the service manager is used instead if there is one.

*listen* = _address_:_port_
	Also serve */metrics* over TCP, without authentication: *127.0.0.1:9464*,
	*[::1]:9464*, or *:9464* for every IPv4 address. Off by default. A TCP socket
	from the service manager is used instead if there is one.

*listen-profiles* = *yes*|*no*
	Whether *listen* serves */v1/profile* too. The default is *no*, since profiles
	show what every process is doing.

*log-level* = *error*|*warning*|*notice*|*info*|*debug*
	The default is *info*.

*engine* = *auto*|*bpf*|*perf*
	*bpf* counts at a cost that does not grow with the number of cgroups. It needs
	Linux 5.10 with BTF. *perf* opens events for each cgroup on each CPU, and cannot
	tell run-queue wait. *auto*, the default, takes *bpf* where it can; *perfwatchctl
	status* says why it fell back.

*hierarchy* = *auto*|*unified*|_controller_
	Which cgroup tree to watch. *auto* takes v2 if it is mounted, as it is on hybrid
	hosts. With v1 alone it takes *pids* under systemd, which puts every service
	there, and otherwise *perf_event*. The *perf* engine can watch only the tree
	that holds *perf_event*.

*events* = _list_
	Up to eight more events to count for every cgroup, separated by commas and named
	as *perf*(1) or libpfm4 name them. An unknown name is an error. An event that
	this machine cannot count is reported as unknown, with the reason.

*hardware-counters* = *yes*|*no*
	Whether to count cycles, instructions, cache misses and branch misses, and to
	sample on cycles, where the machine can. The default is *yes*. The counters are
	read at each switch between cgroups, which is slow under some hypervisors.

	The *bpf* engine takes a counter for each hardware event, the *perf* engine as
	many again for each level of the cgroup tree, and the sampler one. If that leaves
	none, the kernel gives no turn to a tool that counts a single process, and *perf
	stat* prints "not counted". Pin its event, as in *-e instructions:D*, or count a
	cgroup or a CPU.

*sample-hz* = _n_
	Samples a second on each CPU, up to 1000. The default is 49, and 0 is off.

*isolated-cpus* = _list_
	CPUs, such as *2-5,8*, that the *bpf* engine and the sampler never interrupt
	once they have started, in addition to those that the kernel was booted with in
	*isolcpus=* or *nohz_full=*. Their time, wait, switches and faults are still
	counted. They are not sampled, and their perf events show as lower coverage.

*max-descriptors* = _n_
	The *perf* engine's budget; the default is 16384, or less under a low limit on
	open files. A cgroup takes five, plus one for each event, on each CPU. Those
	that do not fit are reported as unknown, and *perfwatchctl status* names them.

# [history]

*tiers* = _step_ *for* _duration_, ...
	Up to five tiers; the default is *1s for 10m, 10s for 2h, 1m for 24h*. The first
	step is 1 s, and each further one a multiple of the one before. Where the last
	tier has 300 steps or more, the daemon adds one with 30 times its step, to answer
	for long spans quickly.

*memory* = _size_
	The budget for history; the default is *64M*. When it is reached, the oldest steps
	of the finest tier go first. *perfwatchctl status* says how far back each tier
	reaches.

# [profiles]

*keep* = _duration_
	How far back profiles reach, in steps of 10 s: from *1m* to *24h*. The default is
	*1h*. The last five minutes are kept by the second too.

*memory* = _size_
	The budget for profiles; the default is *32M*. Three quarters of it hold stacks.
	When that is full, the stacks not seen for longest show as *[forgotten]*.

# [containers]

Where the names of containers and pods are read from. Rootless runtimes are
looked for in their user's _~/.local/share_ and _/run/user_.
_/usr/share/doc/perfwatch/containers.md_ has the layouts.

*names* = *yes*|*no*
	The default is *yes*. With *no*, no file is read and new containers show as
	their short ids.

*root* = _folder_
	Goes before every other folder, for a daemon that sees the host's files
	somewhere else. The default is _/_.

*docker* = _folder_, ...
	Up to four data roots of Docker. The default is _/var/lib/docker_,
	_/var/snap/docker/common/var-lib-docker_.

*containerd* = _folder_, ...
	Up to four state folders of containerd. The default is _/run/containerd_,
	_/run/k3s/containerd_.

*storage* = _folder_, ...
	Up to four graph roots and run roots of Podman and CRI-O. The default is
	_/var/lib/containers/storage_, _/run/containers/storage_.

# [metrics]

Which cgroups have series in */metrics*. The root always has. One that is left
out still counts in its ancestors, and shows on every other route.

*depth* = _n_|*all*
	Levels below the root: _/system.slice/foo.service_ is at 2. The default is *all*.

*include* = _pattern_, ...
	Only these cgroups and those below them; by default all. Up to 32 shell
	patterns. One with a slash matches a whole path, and one without matches a
	cgroup's own name. A wildcard matches no slash.

*exclude* = _pattern_, ...
	None of these cgroups, nor those below them, even if they are included.

# EXAMPLE

```
[daemon]
listen = 127.0.0.1:9464
events = sched:sched_wakeup, dTLB-load-misses
```

# SEE ALSO

*perfwatchd*(8), *perfwatchctl*(1)
