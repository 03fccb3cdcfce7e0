foreach name : ['blame', 'container', 'frame', 'history', 'profiles', 'summary', 'tree']
  unit_tests += [['store-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
