# AddressSanitizer finds leaks, and its hooks count allocations.
if get_option('b_sanitize') == 'thread'
  subdir_done()
endif
fortran_suite = executable(
  'fortran-suite',
  'checks.f90',
  'arrays.f90',
  'handles.f90',
  'networks.f90',
  'objects.f90',
  'operators.f90',
  'main.f90',
  fortran_args: fortran_args + [
    '-fopenmp', '-fcheck=bounds,do,mem,pointer', '-ffpe-trap=invalid,zero,overflow', '-ffpe-summary=none',
    '-Wno-compare-reals',
  ],
  link_args: ['-fopenmp', '-fsanitize=address'],
  link_language: 'fortran',
  dependencies: keel_fortran_dep,
  override_options: ['optimization=0'],
)
test(
  'fortran',
  fortran_suite,
  args: meson.current_build_dir(),
  env: {'KEEL_PLUGIN_PATH': plugin_folder},
  depends: test_plugins,
  protocol: 'tap',
  suite: 'fortran',
)
