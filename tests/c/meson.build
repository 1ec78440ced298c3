public_headers = []
foreach name : [
  'attr', 'base', 'custom_op', 'device', 'domain', 'event', 'facts', 'graph', 'graph_file', 'group', 'heap', 'link',
  'op', 'profile', 'queue', 'schema', 'share', 'subscription', 'tensor',
]
  public_headers += files('../../include/keel' / name + '.h')
endforeach
calls = custom_target(
  'calls',
  output: 'calls.c',
  command: [python, files('generate_calls.py'), meson.project_source_root() / 'include', symbol_map, '@OUTPUT@'],
  depend_files: [public_headers, files('../../abi/abicheck/headers.py')],
  env: abicheck_env,
)

# The programs know where the build is, so each can also be run by hand.
suite_dep = declare_dependency(
  compile_args: [
    '-D_GNU_SOURCE',
    '-DLIBRARY_PATH="@0@"'.format(libkeel.full_path()),
    '-DPLUGIN_FOLDER="@0@"'.format(plugin_folder),
    '-DDEMO_PLUGIN="@0@"'.format(demo_plugin.full_path()),
    '-DBUILD_FOLDER="@0@"'.format(meson.current_build_dir()),
  ],
  include_directories: public_include,
  dependencies: [dependency('cmocka'), dependency('libffi'), test_system_deps],
)
support = static_library(
  'support',
  calls,
  'support/asserts.c', 'support/awkward.c', 'support/callbacks.c', 'support/emulation.c',
  'support/facts.c', 'support/library.c',
  'support/objects.c', 'support/process.c', 'support/runner.c',
  'sharing/peer.c',
  dependencies: suite_dep,
)

sharing_peer = executable('sharing-peer', 'sharing/peer_main.c', link_with: support, dependencies: suite_dep)

suite_sources = {
  'basics': 'basics.c',
  'calls': ['calls/main.c', 'calls/company.c', 'calls/interrupt.c', 'calls/real_time.c', 'host/workload.c'],
  'conformance': [
    'conformance/main.c', 'conformance/tensors.c', 'conformance/views.c', 'conformance/queues.c',
    'conformance/failures.c', 'conformance/lifetimes.c', 'conformance/operators.c', 'conformance/graphs.c',
    'conformance/files.c', 'conformance/scheduling.c', 'conformance/budgets.c', 'conformance/occupying.c',
    'conformance/sharing.c', 'conformance/slicing.c',
  ],
  'custom': 'custom.c',
  'domain': ['domain/members.c', 'domain/joining.c', 'domain/faults.c'],
  'groups': ['groups/ranks.c', 'groups/collectives.c', 'groups/faults.c', 'groups/heap_access.c', 'groups/heap_memory.c'],
  'host': ['host/main.c', 'host/workload.c', 'host/same_bits.c', 'host/preemption.c', 'host/memory.c'],
  'links': [
    'links/main.c', 'links/lifetimes.c', 'links/messages.c', 'links/events.c', 'links/deaths.c', 'links/hostile.c',
  ],
  'loader': 'loader.c',
  'logging': 'logging.c',
  'mock': 'mock.c',
  'model': ['model/model.c', 'model/player.c'],
  'sharing': ['sharing/main.c', 'sharing/deaths.c', 'sharing/garbage.c'],
  'profile': ['profile/statistics.c', 'profile/traces.c'],
  'stress': 'stress.c',
  'sweep': [
    'sweep/cases.c', 'sweep/group.c', 'sweep/heap.c', 'sweep/links.c', 'sweep/profile.c', 'sweep/scheduling.c',
    'sweep/sharing.c', 'sweep/spoilers.c', 'sweep/sweep.c', 'sweep/interop.c',
  ],
}
# The arguments of each run, for a suite that takes any.
suite_runs = {
  'conformance': {
    'conformance-host-1-thread': ['host', 'threads=1'],
    'conformance-host-4-threads': ['host', 'threads=4'],
    'conformance-mock': ['mock:0'],
    'conformance-mock-sliced-and-blocked': ['mock:1', 'slice=1', 'block=1'],
  },
}
if ucx.found()
  suite_sources += {'network': ['links/main.c', 'links/network.c']}
  suite_runs += {'links': {'links': [], 'links-tcp': ['tcp://127.0.0.1:0']}, 'network': {'network': ['tcp://127.0.0.1:0']}}
endif

# A sanitizer's report must fail the test, and running out of memory is one of the things tested.
sanitizer_env = environment()
sanitizer_env.prepend('ASAN_OPTIONS', 'allocator_may_return_null=1')
sanitizer_env.prepend('TSAN_OPTIONS', 'allocator_may_return_null=1:atexit_sleep_ms=0')  # Or each fork costs a second.
sanitizer_env.prepend('TSAN_OPTIONS', 'suppressions="@0@"'.format(meson.current_source_dir() / 'tsan.supp'))
sanitizer_env.prepend('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')

if not get_option('accelerators')
  suite_runs += {'sweep': {}}  # It adopts a stream of Ascend's.
endif

suite_programs = {}
foreach name, sources : suite_sources
  program = executable(name + '-suite', sources, link_with: support, dependencies: suite_dep)
  suite_programs += {name: program}
  foreach test_name, arguments : suite_runs.get(name, {name: []})
    test(
      test_name,
      program,
      args: arguments,
      depends: [libkeel, built_plugins, test_plugins, demo_plugin, sharing_peer, cann_double],
      env: sanitizer_env,
      is_parallel: name != 'domain',  # It measures how its own processes divide the cores.
      priority: name == 'host' ? 1 : 0,  # The long ones start first.
      protocol: 'tap',
      suite: 'c',
      timeout: 300,
    )
  endforeach
endforeach
subdir('guest')
# ThreadSanitizer has to see every call that the suite would stand before. Under an emulator, its groups time out.
if get_option('b_sanitize') != 'thread' and not meson.is_cross_build()
  subdir('faults')
endif
if get_option('accelerators')
  subdir('ascend')
  subdir('cuda')
endif

# All that the writer of a driver needs.
alias_target('conformance', libkeel, suite_programs['conformance'], sharing_peer)

# For scripts/test --device, which sets KEEL_TEST_DEVICE.
test('conformance-device', suite_programs['conformance'], protocol: 'tap', suite: 'device', timeout: 1800)

# Policies are pure, so they alone are tested from their sources and not through the library.
policies = executable(
  'policies-suite',
  'policies/policies.cpp',
  objects: libkeel.extract_objects('sched/policy/account.cpp', 'sched/policy/arbiter.cpp'),
  include_directories: include_directories('../../src'),
  cpp_args: '-Wno-missing-field-initializers',
  dependencies: dependency('cmocka'),
)
if get_option('b_sanitize') != 'thread'  # It has one thread, and would take a minute.
  test('policies', policies, env: sanitizer_env, priority: 1, protocol: 'tap', suite: 'c', timeout: 300)
endif
