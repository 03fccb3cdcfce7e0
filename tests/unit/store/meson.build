foreach name : ['blame', 'container', 'frame', 'history', 'profiles', 'tree']
  unit_tests += [['store-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
