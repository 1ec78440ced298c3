nanobind_root = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
# Flags, since include_directories() refuses an absolute path into the source tree, where .venv is.
nanobind_args = ['-isystem' + nanobind_root / 'include', '-DNB_COMPACT_ASSERTIONS', '-DNDEBUG']

nanobind = static_library(
  'nanobind',
  nanobind_root / 'src/nb_combined.cpp',
  cpp_args: nanobind_args + [
    '-isystem' + nanobind_root / 'ext/robin_map/include',
    '-fno-strict-aliasing',
  ],
  dependencies: python_dep,
  gnu_symbol_visibility: 'hidden',
  override_options: ['debug=false', 'optimization=1', 'warning_level=0', 'werror=false'],
)

native_sources = files('native/arrays.cpp', 'native/interpreter.cpp', 'native/module.cpp', 'native/values.cpp')
native_sources += files('native/groups.cpp', 'native/links.cpp', 'native/profile.cpp', 'native/share.cpp')
native_sources += files('native/borrowing.cpp', 'native/custom.cpp', 'native/handle.cpp', 'native/interop.cpp')
native_sources += files('native/replay.cpp')

subdir('keel')

install_subdir(
  'keel',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: ['meson.build'],
  exclude_directories: ['__pycache__', 'models/__pycache__', 'onnx/__pycache__'],
)
