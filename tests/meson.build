cmocka = dependency('cmocka')

subdir('unit')
subdir('workloads')
