# Strict C99, which is all that the headers ask for. tests/tool/ and tests/python/examples/ check what they print.
examples = {}
foreach name : ['custom_op', 'generate', 'graph', 'halo', 'serve', 'softmax']
  examples += {
    name: executable(name, name + '.c', dependencies: keel_dep, override_options: ['c_std=c99', 'warning_level=3']),
  }
endforeach

demo_plugin = shared_module(
  'keel-operators-demo',
  'custom_op.c',
  name_prefix: '',
  c_args: '-DPLUGIN',
  include_directories: public_include,
)

subdir('driver')
subdir('plugins')
