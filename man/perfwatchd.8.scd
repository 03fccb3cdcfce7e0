perfwatchd(8)

# NAME

perfwatchd - always-on performance counters for every cgroup

# SYNOPSIS

*perfwatchd* [_option_]...

# DESCRIPTION

*perfwatchd* counts what every cgroup does, keeps the recent past in memory, and
answers *perfwatchctl*(1) and monitoring agents over HTTP on a Unix socket. It
needs no configuration, stays in the foreground, and writes nothing to disk.
Several can run side by side on different sockets.

It runs as root, or with the capabilities that *perfwatchd.service* grants.
Under *systemd*(1) it takes its sockets from *perfwatchd.socket*, reports
readiness after its first tick, and feeds the watchdog from its event loop.

# OPTIONS

Flags win over the config file. Those that share a name with a key are described
in *perfwatchd.conf*(5).

*-c*, *--config* _file_
	Read this file, which must exist, instead of the default one, which need not.

*--socket* _path_, *--listen* _address_:_port_, *--engine* _engine_,
*--events* _list_, *--sample-hz* _n_, *--log-level* _level_
	Set the key of that name.

*--check-config*
	Check the file and the flags, and exit. It needs no privilege, except to look
	up a tracepoint.

*-h*, *--help*, *--version*
	Show the usage or the version, and exit.

# SIGNALS

*SIGTERM*, *SIGINT*
	Exit with status 0. History is not saved.

*SIGHUP*
	Read the config file again. Totals and history are kept. If the file is bad,
	all the old settings stay in force and the log says why.

# ACCESS

The socket has mode 0660, and the group *perfwatch* where that exists. Whoever
can connect may read everything that the daemon keeps. The routes and their
replies are described in *perfwatch-api*(7).

# EXIT STATUS

*0*
	Stopped by a signal, or the settings are valid.

*1*
	It could not run: a missing privilege, a socket in use, no usable engine.

*2*
	A bad flag or config file.

# FILES

_/etc/perfwatch/perfwatchd.conf_
	The settings.

_/run/perfwatch/perfwatchd.sock_
	The socket. A file that no daemon answers on is replaced.

# SEE ALSO

*perfwatchctl*(1), *perfwatchd.conf*(5), *perfwatch-api*(7)
