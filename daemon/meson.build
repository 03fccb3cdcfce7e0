# Each folder adds its files and libraries. Everything but main.c is one archive, so the tests link
# the code that ships.
daemon_sources = []
daemon_deps = [common_dep]

subdir('perf')

daemon_lib = static_library('daemon', daemon_sources, dependencies: daemon_deps)
daemon_dep = declare_dependency(link_with: daemon_lib, dependencies: daemon_deps)
