daemon_sources += files(
  'frame.c',
  'history.c',
  'intern.c',
  'metric.c',
  'selector.c',
  'store.c',
  'summary.c',
  'tree.c',
)
