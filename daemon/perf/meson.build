daemon_sources += files(
  'catalog.c',
  'data-source.c',
  'event.c',
  'generic.c',
  'ibs.c',
  'merge.c',
  'model.c',
  'modifier.c',
  'open.c',
  'pmu.c',
  'record.c',
  'registers.c',
  'resolve.c',
  'ring.c',
  'scale.c',
  'sysfs.c',
  'term.c',
  'tracepoint.c',
)
# model.c loads the library itself.
cc.has_header('perfmon/pfmlib.h', required: true)
