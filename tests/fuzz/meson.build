with_hccl = []
if get_option('accelerators')
  with_hccl = declare_dependency(
    sources: files('hccl_frames.cpp'),
    compile_args: '-DKEEL_CANN_DOUBLE="@0@"'.format(cann_home / 'lib64'),
    link_with: [cann_built['runtime'], cann_built['hccd']],
  )
endif

# scripts/fuzz runs it. It has the library's objects, so that it can call a parser without what follows: no fuzzed
# address, name or path is ever used.
executable(
  'fuzz',
  'model_file.c', 'mutate.c',
  'addresses.cpp', 'board.cpp', 'checks.cpp', 'far_letters.cpp', 'frames.cpp', 'letters.cpp', 'links.cpp', 'main.cpp',
  'meetings.cpp', 'options.cpp', 'peer.cpp', 'settings.cpp', 'sharing.cpp', 'spoil.cpp', 'tokens.cpp', 'traces.cpp',
  'wire.cpp',
  link_with: static_library(
    'address-parsers',
    '../../src/drivers/ascend/links/address.cpp', '../../src/transports/ucx/process.cpp',
    '../../src/transports/ucx/socket.cpp',
    kwargs: plugin_part,
    build_by_default: false,
  ),
  objects: libkeel.extract_all_objects(recursive: true),
  include_directories: [public_include, include_directories('../../src')],
  dependencies: [fmt, test_system_deps, with_hccl],
  c_args: '-D_GNU_SOURCE',
  cpp_args: [
    library_args,
    '-O0',  # It compiles in half the time.
    '-DKEEL_BUILT_PLUGINS="@0@"'.format(meson.project_build_root() / 'src/keel'),
    ucx.found() ? ['-DKEEL_HAS_TCP'] : [],
  ],
  override_options: as_one_unit,
  build_rpath: '$ORIGIN',  # Or the dynamic linker cannot tell Keel where it is.
  build_by_default: get_option('b_sanitize').startswith('address'),
)
