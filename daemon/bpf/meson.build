libbpf = dependency('libbpf', version: '>= 1.0')
clang = find_program('clang', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)

# The object runs on any little-endian kernel, so the build machine's headers serve a cross build.
multiarch = run_command(meson.get_compiler('c', native: true).cmd_array(), '-print-multiarch', check: true)

foreach name : ['controllers', 'counting', 'runtimes', 'sockets', 'stacks']
  object = custom_target(
    input: name + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      clang, '-target', 'bpf', '-mcpu=v2', '-std=gnu11', '-O2', '-g', '-Wall', '-Wextra',
      '-Wno-unused-parameter', get_option('werror') ? ['-Werror'] : [],
      '-fdebug-prefix-map=' + meson.project_source_root() + '=.', '-fdebug-compilation-dir=.',
      '-I', meson.project_source_root(), '-idirafter', '/usr/include' / multiarch.stdout().strip(),
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )

  # Linking drops the DWARF and keeps the BTF.
  linked = custom_target(
    input: object,
    output: name + '.linked.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )

  daemon_sources += custom_target(
    input: linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
    capture: true,
  )
endforeach

daemon_sources += files(
  'controllers-loader.c',
  'kernel-features.c',
  'loader.c',
  'socket-probe.c',
  'stack-probe.c',
  'watch-list.c',
)
daemon_deps += libbpf
