# Never sanitized: a test counts on their faults and CPU time being those of the work it asked for.
foreach name : ['actor', 'crowd', 'pingpong']
  executable(
    name,
    name + '.c',
    include_directories: root_include,
    override_options: ['b_sanitize=none'],
  )
endforeach
