foreach name : ['cgroup-target', 'plan', 'render', 'spec', 'sums']
  unit_tests += [['capture-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
