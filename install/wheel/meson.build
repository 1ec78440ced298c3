python.install_sources('_keel_command.py')
install_data('libkeel.so', install_dir: install_dirs['lib'])
configure_file(
  input: 'keel.pc.in',
  output: 'keel.pc',
  configuration: values,
  install_dir: install_dirs['lib'] / 'pkgconfig',
)
