foreach name : ['event', 'kernel', 'record', 'ring', 'scale']
  unit_tests += [['perf-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
