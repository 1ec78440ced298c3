project(
  'keel',
  'c', 'cpp',
  version: '1.0.0',
  meson_version: '>=1.0.1',
  default_options: ['buildtype=debugoptimized', 'warning_level=2', 'c_std=gnu11', 'cpp_std=c++20'],
)

public_include = include_directories('include')
symbol_map = files('abi/keel.map')

# For small targets, whose time would otherwise go to reading the same headers again and again.
as_one_unit = ['unity=on', 'unity_size=100']
# GCC takes the files of such a unit for headers.
add_project_arguments(meson.get_compiler('cpp').get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

install_subdir('include/keel', install_dir: get_option('includedir'))

subdir('src')
subdir('examples')

if get_option('python')
  subdir('bindings/python')
endif
if get_option('tests')
  subdir('tests')
endif
