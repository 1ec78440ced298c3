project(
  'keel',
  'c', 'cpp',
  version: '1.0.0',
  meson_version: '>=1.0.1',
  default_options: [
    'buildtype=debugoptimized', 'warning_level=2', 'c_std=gnu11', 'cpp_std=c++20', 'werror=false',
    'pkgconfig.relocatable=true',
  ],
)

with_examples = not meson.is_subproject() and not get_option('wheel')
with_tests = with_examples and get_option('tests')
with_python = get_option('python') or get_option('wheel')

public_include = include_directories('include')
symbol_map = files('abi/keel.map')

# For small targets, whose time would otherwise go to reading the same headers again and again.
as_one_unit = ['unity=on', 'unity_size=100']
# GCC takes the files of such a unit for headers.
add_project_arguments(meson.get_compiler('cpp').get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')

# Optimised code has few variables left to show, and describing them takes a quarter of the build. Backtraces need only lines.
lines_only = get_option('debug') and get_option('optimization') != '0'
if lines_only
  add_project_arguments('-g1', language: 'cpp')
endif

# Such a machine may lack pkg-config too.
header_args = []
if get_option('offline')
  offline = meson.project_source_root() / '.offline'
  header_args = ['-isystem' + offline / 'include']
  add_project_arguments(header_args, language: ['c', 'cpp'])
  foreach line : import('fs').read(offline / 'versions.txt').strip().split('\n')
    name = line.split()[0]
    linked = {'cmocka': 'cmocka', 'libffi': 'ffi'}
    library = name in linked ? meson.get_compiler('c').find_library(linked[name], dirs: offline / 'lib') : []
    meson.override_dependency(name, declare_dependency(dependencies: library, version: line.split()[1]))
  endforeach
endif

subdir('install/requirements')
subdir('install/layout')
subdir('src')
if with_examples
  subdir('examples')
endif

wants_fortran = get_option('fortran').disable_auto_if(meson.is_subproject() or get_option('wheel'))
with_fortran = add_languages('fortran', required: wants_fortran, native: false)
if with_fortran
  subdir('bindings/fortran')
endif
if with_python
  subdir('bindings/python')
endif
subdir('install')
if with_tests
  subdir('tests')
endif
