unit_directory = get_option('prefix') / get_option('unitdir')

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
install_data(
  'perfwatchctl.bash',
  rename: 'perfwatchctl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data(
  'perfwatchctl.zsh',
  rename: '_perfwatchctl',
  install_dir: get_option('prefix') / get_option('zshdir'),
)
meson.add_install_script('finish-install.sh', files('perfwatchd.conf'))
