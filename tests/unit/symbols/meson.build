foreach name : ['answers', 'binary', 'names', 'space', 'symbolizer', 'unwind']
  unit_tests += [['symbols-' + name, files('test-' + name + '.c'), daemon_dep]]
endforeach
