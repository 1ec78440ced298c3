python = find_program('python3')
# The header reader in abi/ also gives the C suites their signatures.
abicheck_env = {'PYTHONPATH': meson.project_source_root() / 'abi'}
test_system_deps = [dependency('threads'), dependency('dl'), meson.get_compiler('c').find_library('m')]

subdir('plugin')
cann_double = []
if get_option('accelerators')
  subdir('cann')
  subdir('cuda')
endif
subdir('c')
# A sanitized library needs more than the C and C++ runtimes, and abidiff is blind without debug information.
if get_option('b_sanitize') == 'none' and get_option('debug')
  subdir('abi')
endif
if with_fortran
  subdir('fortran')
endif
subdir('opencl')
if get_option('accelerators')  # These need the double for CANN.
  subdir('shims')
  subdir('bench')
  subdir('tool')
endif
if get_option('tool')
  subdir('mpi')
endif
subdir('fuzz')

# The tests compile these against other headers. This puts them in compile_commands.json, for the linter.
static_library(
  'upgrade-clients',
  'python/upgrades/client.c', 'python/upgrades/next_driver.c', 'python/upgrades/next_effect.c',
  include_directories: public_include,
  build_by_default: false,
)
