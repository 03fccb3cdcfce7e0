executable('day', 'day.c', dependencies: daemon_dep)
