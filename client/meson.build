subdir('profile')

# Everything but main.c is one archive, so the tests link the code that ships.
client_deps = [common_dep, dependency('libevent', include_type: 'system'), dependency('zlib')]
client_deps += [dependency('ncursesw', include_type: 'system'), dependency('threads')]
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
    'history.c',
    'history-points.c',
    'history-view.c',
    'interrupt.c',
    'layout.c',
    'live/batch.c',
    'live/detail.c',
    'live/feed.c',
    'live/frame.c',
    'live/keys.c',
    'live/list.c',
    'live/live.c',
    'live/outline.c',
    'live/state.c',
    'live/terminal.c',
    'options.c',
    'output.c',
    'reasons.c',
    'record.c',
    'request.c',
    'stat.c',
    'status.c',
    'table.c',
    'top.c',
    'top-columns.c',
    'top-view.c',
    'tree.c',
    'verbs.c',
    'why.c',
    'why-view.c',
  ),
  profile_sources,
  dependencies: client_deps,
)
client_dep = declare_dependency(link_with: client_lib, dependencies: client_deps)

executable('perfwatchctl', 'main.c', dependencies: client_dep, install: true)
