daemon_sources += files(
  'amounts.c',
  'connection.c',
  'parameters.c',
  'prometheus.c',
  'request.c',
  'route-metrics.c',
  'route-status.c',
  'route-top.c',
  'server.c',
  'stream.c',
)
daemon_deps += dependency('zlib')
