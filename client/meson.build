subdir('profile')

# Everything but main.c is one archive, so the tests link the code that ships.
client_deps = [common_dep, dependency('libevent', include_type: 'system'), dependency('zlib')]
client_lib = static_library(
  'client',
  files(
    'capture.c',
    'capture-flags.c',
    'capture-lines.c',
    'command.c',
    'counts-meaning.c',
    'counts-view.c',
    'destination.c',
    'events.c',
    'figure.c',
    'flags.c',
    'help.c',
    'interrupt.c',
    'layout.c',
    'options.c',
    'output.c',
    'reasons.c',
    'record.c',
    'request.c',
    'screen.c',
    'stat.c',
    'status.c',
    'table.c',
    'top.c',
    'top-columns.c',
    'top-view.c',
    'tree.c',
    'verbs.c',
  ),
  profile_sources,
  dependencies: client_deps,
)
client_dep = declare_dependency(link_with: client_lib, dependencies: client_deps)

executable('perfwatchctl', 'main.c', dependencies: client_dep, install: true)
