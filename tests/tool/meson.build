# What a user meets first: the keel command, the examples and the scripts.
environments = {
  'examples': {
    'CUSTOM_OP': examples['custom_op'].full_path(),
    'GRAPH': examples['graph'].full_path(),
    'HALO': examples['halo'].full_path(),
    'SOFTMAX': examples['softmax'].full_path(),
  },
  'cann_headers': {},
  'cuda_headers': {},
  'scripts': {},
  'structure': {},
}
programs = [examples['custom_op'], examples['softmax'], examples['graph'], examples['halo']]
if get_option('tool')
  environments += {
    'info': {'KEEL': keel_tool.full_path(), 'PLUGINS': plugin_folder, 'CANN': cann_home},
    'examples': environments['examples'] + {'KEEL': keel_tool.full_path()},
    'inspect': {'KEEL': keel_tool.full_path()},
    'ops': {'KEEL': keel_tool.full_path()},
    'profile': {
      'KEEL': keel_tool.full_path(),
      'LIBRARY': libkeel.full_path(),
      'PLUGINS': plugin_folder,
      'SOFTMAX': examples['softmax'].full_path(),
    },
    'scheduling': {'KEEL': keel_tool.full_path(), 'LIBRARY': libkeel.full_path()},
    'usage': {'KEEL': keel_tool.full_path(), 'VERSION': meson.project_version()},
  }
  programs += [keel_tool, test_plugins, built_plugins, built_shims, cann_double]
  shim_environment = environments['scheduling'] + {
    'CANN_DOUBLE': cann_home,
    'KERNEL_CACHE': meson.current_build_dir() / 'kernels',
    'PYTHON': import('python').find_installation('python3').full_path(),
  }
  foreach name, program : shim_programs
    shim_environment += {name: program.full_path()}
    programs += program
  endforeach
  environments += {'shims': shim_environment}
endif

foreach topic, environment : environments
  test(
    topic,
    python,
    args: [files('tap.py'), 'test_' + topic],
    env: environment,
    depends: programs,
    protocol: 'tap',
    suite: 'tool',
    timeout: 120,
  )
endforeach
