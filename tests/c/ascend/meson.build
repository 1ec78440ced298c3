# All of this runs against the double for CANN, whatever else is installed.
ascend_suite = executable(
  'ascend-suite',
  'main.c', 'devices.c', 'double.c', 'failures.c', 'groups.c', 'links.c', 'profiler.c', 'sharing.c',
  c_args: '-DCANN_HOME="@0@"'.format(cann_home),
  include_directories: include_directories('../../../src'),
  link_with: [support, cann_built['runtime']],
  dependencies: suite_dep,
)
strict_double = ['KEEL_ASCEND_PATH=' + cann_home / 'lib64', 'CANN_DOUBLE_ABORT=1']
foreach name, command : {
  'ascend': [ascend_suite],
  'conformance-ascend': strict_double + [suite_programs['conformance'], 'ascend:0'],
  'links-hccl': strict_double + [suite_programs['links'], 'hccl://127.0.0.1:0'],
}
  test(
    name,
    find_program('env'),
    args: command,
    depends: [libkeel, built_plugins, test_plugins, cann_double, sharing_peer],
    env: sanitizer_env,
    priority: 1,  # The long ones start first.
    protocol: 'tap',
    suite: 'c',
    timeout: 300,
  )
endforeach
