unit_directory = get_option('prefix') / 'lib/systemd/system'

configure_file(
  input: 'perfwatchd.service.in',
  output: 'perfwatchd.service',
  configuration: {'sbindir': get_option('prefix') / get_option('sbindir')},
  install_dir: unit_directory,
)
install_data('perfwatchd.socket', install_dir: unit_directory)
install_data(
  'perfwatch.sysusers',
  rename: 'perfwatch.conf',
  install_dir: get_option('prefix') / 'lib/sysusers.d',
)
