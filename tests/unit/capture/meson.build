foreach name : []
  unit_tests += [['capture-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
