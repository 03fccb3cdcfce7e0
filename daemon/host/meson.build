daemon_sources += files(
  'container-file.c',
  'containers.c',
  'cpus.c',
  'errand.c',
  'file.c',
  'hierarchy.c',
  'process.c',
  'steady.c',
)
