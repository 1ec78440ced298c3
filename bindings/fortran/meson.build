# Each after those that it uses, which is also their order in the one file that is installed.
modules = files(
  'src/keel_c.f90',
  'src/text.f90',
  'src/error.f90',
  'src/handle.f90',
  'src/array.f90',
  'src/attr.f90',
  'src/facts.f90',
  'src/device.f90',
  'src/event.f90',
  'src/queue.f90',
  'src/tensor.f90',
  'src/schema.f90',
  'src/conversion.f90',
  'src/borrowing.f90',
  'src/op.f90',
  'src/graph.f90',
  'src/group.f90',
  'src/heap.f90',
  'src/link.f90',
  'src/share.f90',
  'src/profile.f90',
  'src/registration.f90',
  'src/subscription.f90',
  'src/invocation.f90',
  'src/operators.f90',
  'src/keel.f90',
)

fortran = meson.get_compiler('fortran')
# gfortran suspects the descriptor of every array that is allocated or associated under a condition.
fortran_args = ['-std=f2018', '-Wno-maybe-uninitialized']
# The descriptors' layout is the Fortran compiler's, so its header must be used whichever compiles the C.
descriptor_header = run_command(fortran.cmd_array(), '-print-file-name=include', check: true).stdout().strip()

libkeel_fortran = static_library(
  'keel-fortran',
  modules,
  'src/keel_support.c',
  c_args: ['-idirafter', descriptor_header],
  fortran_args: fortran_args,
  include_directories: public_include,
  implicit_include_directories: false,
  override_options: ['unity=off'],
  install: true,
)
keel_fortran_dep = declare_dependency(
  link_with: libkeel_fortran,
  include_directories: libkeel_fortran.private_dir_include(),
  dependencies: [keel_dep, dependency('threads')],
)
meson.override_dependency('keel-fortran', keel_fortran_dep)

# A module file suits only the compiler that wrote it, so the source goes beside it.
fortran_folder = install_dirs['include'] / 'keel/fortran'
foreach name : ['keel.mod', 'keel_c.mod']
  custom_target(
    name,
    output: name,
    command: [find_program('cp'), libkeel_fortran.full_path() + '.p' / name, '@OUTPUT@'],
    input: libkeel_fortran,
    install: true,
    install_dir: fortran_folder,
  )
endforeach
custom_target(
  'keel.f90',
  input: modules,
  output: 'keel.f90',
  command: [find_program('cat'), '@INPUT@'],
  capture: true,
  install: true,
  install_dir: fortran_folder,
)
install_data('src/keel_support.c', install_dir: fortran_folder)

import('pkgconfig').generate(
  libraries: ['-L${libdir}', '-lkeel-fortran', '-pthread'],
  requires: 'keel',
  subdirs: 'keel/fortran',
  variables: {'sourcedir': '${includedir}/keel/fortran'},
  name: 'Keel for Fortran',
  filebase: 'keel-fortran',
  install_dir: install_dirs['lib'] / 'pkgconfig',
  version: meson.project_version(),
  description: 'The Fortran module of Keel, as @0@ @1@ compiled it'.format(fortran.get_id(), fortran.version()),
)
