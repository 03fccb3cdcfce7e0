cmocka = dependency('cmocka')

subdir('bench')
subdir('unit')
subdir('workloads')
