foreach name : ['figure', 'table', 'top-view']
  unit_tests += [['client-' + name, files('test-' + name + '.c'), client_dep]]
endforeach
