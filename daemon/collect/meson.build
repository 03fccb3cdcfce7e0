daemon_sources += files(
  'advance.c',
  'collector.c',
  'counters.c',
  'engine-bpf.c',
  'engine-perf.c',
  'feed.c',
  'gauge.c',
  'notifier.c',
  'pressure.c',
  'quotas.c',
  'sampler.c',
  'tracker.c',
)
