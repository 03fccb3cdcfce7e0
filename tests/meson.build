cmocka = dependency('cmocka')

subdir('bench')
subdir('fuzz')
subdir('unit')
subdir('workloads')
