daemon_sources += files('cpus.c', 'file.c', 'hierarchy.c', 'process.c', 'steady.c', 'tasks.c')
