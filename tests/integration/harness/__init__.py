"""Drives the real programs against the real kernel, for the tests and the benchmarks."""

from .actor import Actor
from .cgroup import Cgroup, Hierarchy
from .client import Client
from .daemon import Daemon, run_daemon
from .http import Reply
from .waiting import wait_for

__all__ = ["Actor", "Cgroup", "Client", "Daemon", "Hierarchy", "Reply", "run_daemon", "wait_for"]
