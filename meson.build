project(
  'perfwatch',
  'c',
  version: '0.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERFWATCH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wimplicit-fallthrough',
    '-Wmissing-prototypes',
    '-Wpointer-arith',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-unused-parameter',
  ),
  language: 'c',
)

# Includes are spelt from the root ("daemon/perf/ring.h"), so each shows which layer it uses.
root_include = include_directories('.')

json_c = dependency('json-c', version: '>= 0.15', include_type: 'system')
libm = cc.find_library('m')
unistring = cc.find_library('unistring', has_headers: 'unistr.h')

subdir('common')
subdir('daemon')
subdir('client')
subdir('man')
subdir('systemd')
install_subdir('docs/monitoring', install_dir: get_option('datadir') / 'doc/perfwatch')
if get_option('tests')
  subdir('tests')
endif
