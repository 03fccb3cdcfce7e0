executable('day', 'day.c', dependencies: daemon_dep)
executable('empty-hook', 'empty-hook.c', dependencies: libbpf, include_directories: root_include)
executable('month', 'month.c', dependencies: [archive_dep, query_dep, cmocka])
executable('rounds', 'rounds.c', include_directories: root_include)
shared_module(
  'pause-hooks',
  'pause-hooks.c',
  name_prefix: '',
  dependencies: [libbpf, dependency('threads')],
  override_options: ['b_sanitize=none'],
)
subdir('large-host')
