# All of this runs against the double for CUDA, whatever else is installed.
cuda_suite = executable(
  'cuda-suite',
  'main.c', 'copies.c', 'devices.c', 'failures.c', 'graphs.c', 'sharing.c',
  c_args: '-DDOUBLE_FOLDER="@0@"'.format(cuda_double_folder),
  include_directories: include_directories('../../../src'),
  link_with: [support, cuda_double_library],
  dependencies: suite_dep,
)
on_the_double = ['KEEL_CUDA_PATH=' + cuda_double_folder, 'XDG_CACHE_HOME=' + cuda_double_folder]
foreach name, command : {
  'cuda': [cuda_suite],
  # Only work that would be long for the chip is sliced, and a whole H100's takes the double minutes.
  'conformance-cuda': ['CUDA_DOUBLE_ABORT=1', 'CUDA_DOUBLE_UNITS=2', suite_programs['conformance'], 'cuda:0'],
}
  test(
    name,
    find_program('env'),
    args: on_the_double + command,
    depends: [libkeel, built_plugins, test_plugins, cuda_double, sharing_peer],
    env: sanitizer_env,
    priority: 1,  # The long ones start first.
    protocol: 'tap',
    suite: 'c',
    timeout: 300,
  )
endforeach
