daemon_sources += files(
  'capture.c',
  'cgroup-names.c',
  'cgroup-target.c',
  'drain.c',
  'family.c',
  'field.c',
  'line.c',
  'namer.c',
  'plan.c',
  'pool.c',
  'render.c',
  'report.c',
  'rig.c',
  'spec.c',
  'station.c',
  'sums.c',
)
daemon_deps += dependency('threads')
