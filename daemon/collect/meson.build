daemon_sources += files(
  'advance.c',
  'collector.c',
  'counters.c',
  'engine-bpf.c',
  'engine-perf.c',
  'feed.c',
  'gauge.c',
  'notifier.c',
  'sampler.c',
  'tracker.c',
)
