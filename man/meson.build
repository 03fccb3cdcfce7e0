scdoc = find_program('scdoc', native: true)

foreach page : [
  'perfwatch-api.7',
  'perfwatch-captures.7',
  'perfwatchctl.1',
  'perfwatchd.8',
  'perfwatchd.conf.5',
]
  custom_target(
    page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
