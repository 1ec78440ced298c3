# The test double for CUDA: one library under the names of the driver, NVRTC and NVTX. KEEL_CUDA_PATH can name this folder.
cuda_double_folder = meson.current_build_dir()
cuda_double_library = shared_library(
  'cuda',
  files('contexts.cpp', 'control.cpp', 'lanes.cpp', 'memory.cpp', 'modules.cpp', 'nvrtc.cpp', 'streams.cpp'),
  soversion: 1,
  include_directories: include_directories('../../src'),
  cpp_args: [
    '-O2', '-g1', '-Wno-missing-field-initializers', '-fno-omit-frame-pointer',
    '-DDEVICE_FOLDER="@0@"'.format(meson.current_source_dir() / 'device'),
  ],
  link_args: '-Wl,-z,nodelete',
  gnu_symbol_visibility: 'hidden',
  dependencies: [dependency('threads'), dependency('dl')],
  # The sanitizers cannot follow its fibers.
  override_options: as_one_unit + ['b_sanitize=none'],
)
cuda_double = [cuda_double_library]
foreach name : ['libnvrtc.so.13', 'libnvtx3interop.so.1']
  cuda_double += custom_target(
    output: name,
    command: ['ln', '-sf', 'libcuda.so.1', '@OUTPUT@'],
    depends: cuda_double_library,
    build_by_default: true,
  )
endforeach
cuda_double += shared_library(
  'cublasLt',
  'cublaslt.cpp',
  soversion: 13,
  include_directories: include_directories('../../src'),
  cpp_args: ['-O3', '-g1', '-Wno-missing-field-initializers'],
  link_with: cuda_double_library,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'],
)
cuda_double += shared_library(
  'nccl',
  'nccl.cpp',
  soversion: 2,
  include_directories: include_directories('../../src'),
  cpp_args: '-Wno-missing-field-initializers',
  link_with: cuda_double_library,
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'],
)
alias_target('cuda-double', cuda_double, built_plugins)
