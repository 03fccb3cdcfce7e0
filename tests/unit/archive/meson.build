foreach name : ['damage', 'history', 'runs']
  unit_tests += [['archive-' + name, files('test-' + name + '.c'), [archive_dep, query_dep]]]
endforeach
unit_tests += [['archive-closing', files('test-closing.c'), [daemon_dep, query_dep]]]
