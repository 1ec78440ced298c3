failing_driver = shared_module(
  'keel-driver-failing',
  'failing_driver.c',
  name_prefix: '',
  include_directories: public_include,
  link_with: driver_code,
  dependencies: test_system_deps,
  gnu_symbol_visibility: 'hidden',
)
faults_suite = executable(
  'faults-suite',
  'allocations.cpp', 'system_calls.c', 'trial.c', 'props.c', 'main.c', 'devices.c', 'operators.c', 'peers.c',
  'coverage.c',
  c_args: '-DDEMO_FOLDER="@0@"'.format(import('fs').parent(demo_plugin.full_path())),
  export_dynamic: true,
  link_with: support,
  dependencies: suite_dep,
)
test(
  'faults',
  faults_suite,
  depends: [libkeel, test_plugins, demo_plugin, failing_driver],
  env: sanitizer_env,
  protocol: 'tap',
  suite: 'c',
  timeout: 300,
)
