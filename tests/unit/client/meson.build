foreach name : ['capture-lines', 'counts-view', 'figure', 'table', 'top-view']
  unit_tests += [['client-' + name, files('test-' + name + '.c'), client_dep]]
endforeach
