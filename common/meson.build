common_deps = [json_c, libm, unistring, dependency('libxxhash'), dependency('yajl')]
common_lib = static_library(
  'common',
  files(
    'array.c',
    'cpu-set.c',
    'duration.c',
    'error.c',
    'json.c',
    'json-writer.c',
    'kernel-file.c',
    'log.c',
    'metrics.c',
    'number.c',
    'number-map.c',
    'parse.c',
    'standard-streams.c',
    'suggest.c',
    'text.c',
    'time-span.c',
    'timestamp.c',
  ),
  include_directories: root_include,
  dependencies: common_deps,
)
common_dep = declare_dependency(
  link_with: common_lib,
  include_directories: root_include,
  dependencies: common_deps,
)
