daemon_sources += files(
  'catalog.c',
  'event.c',
  'generic.c',
  'merge.c',
  'model.c',
  'modifier.c',
  'open.c',
  'pmu.c',
  'record.c',
  'resolve.c',
  'ring.c',
  'scale.c',
  'sysfs.c',
  'term.c',
  'tracepoint.c',
)
daemon_deps += cc.find_library('pfm', has_headers: 'perfmon/pfmlib.h')
