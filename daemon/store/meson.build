daemon_sources += files(
  'frame.c',
  'history.c',
  'intern.c',
  'metric.c',
  'profiles.c',
  'selector.c',
  'stack.c',
  'store.c',
  'summary.c',
  'tree.c',
)
