# Test doubles. They see include/ and nothing else of Keel, and none of them links to it.
plugin_folder = meson.current_build_dir()

runtime_code = static_library(
  'mockrt-code',
  'runtime/device.c', 'runtime/elements.c', 'runtime/ipc.c', 'runtime/kernels.c', 'runtime/memory.c',
  'runtime/stream.c',
  c_args: '-D_GNU_SOURCE',
  dependencies: test_system_deps,
  gnu_symbol_visibility: 'hidden',
)
mock_runtime = shared_library('mockrt', link_whole: runtime_code)
incomplete_map = meson.current_source_dir() / 'runtime/incomplete.map'
incomplete_runtime = shared_library(
  'mockrt-incomplete',
  link_whole: runtime_code,
  link_args: '-Wl,--version-script=' + incomplete_map,
  link_depends: incomplete_map,
)

driver_code = static_library(
  'mock-driver-code',
  'driver/context.c', 'driver/operators.c', 'driver/profiler.c', 'driver/program.c',
  'driver/sharing.c', 'driver/table.c', 'driver/vendor.c',
  c_args: '-DMOCKRT_FOLDER="@0@"'.format(plugin_folder),
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
)
test_plugins = [mock_runtime, incomplete_runtime]
foreach name, source : {'keel-driver-mock': 'entry.c', 'driver-variants': 'variants.c'}
  test_plugins += shared_library(
    name,
    source,
    name_prefix: '',
    c_args: '-D_GNU_SOURCE',
    include_directories: public_include,
    link_with: driver_code,
    dependencies: test_system_deps,
    gnu_symbol_visibility: 'hidden',
  )
endforeach

# As Keel's own plugins are, which can never be unloaded.
test_plugins += shared_library(
  'pinned-driver',
  'entry.c',
  name_prefix: '',
  include_directories: public_include,
  link_with: driver_code,
  link_args: '-Wl,-z,nodelete',
  dependencies: test_system_deps,
  gnu_symbol_visibility: 'hidden',
)
