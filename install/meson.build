# What is installed besides the binaries.
install_subdir('../include/keel', install_dir: install_dirs['include'], install_tag: 'devel')

summary = 'Transformer operators behind a stable C ABI'
values = {
  'SUMMARY': summary,
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'LIB_TO_BIN': route['lib to bin'],
  'LIB_TO_INCLUDE': route['lib to include'],
}

cmake_files = ['keel-config.cmake', 'keel-config-version.cmake']
if is_variable('libkeel_fortran')
  cmake_files += 'keel-fortran.cmake'
  values += {'FORTRAN_MAJOR': meson.get_compiler('fortran').version().split('.')[0]}
endif
foreach name : cmake_files
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: values,
    install_dir: install_dirs['lib'] / 'cmake/keel',
    install_tag: 'devel',
  )
endforeach

if get_option('tool')
  configure_file(
    input: 'keel.1.in',
    output: 'keel.1',
    format: 'cmake@',  # Meson's own gives a meaning to backslashes.
    configuration: values,
    install_dir: install_dirs['man'] / 'man1',
    install_tag: 'man',
  )
endif

if get_option('wheel')
  subdir('wheel')
else
  import('pkgconfig').generate(
    libkeel,
    name: 'Keel',
    filebase: 'keel',
    version: meson.project_version(),
    description: summary,
    install_dir: install_dirs['lib'] / 'pkgconfig',
  )
endif
