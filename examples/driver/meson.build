# Not in a folder that Keel searches. docs/writing-a-driver.md builds it without Meson.
shared_module(
  'keel-driver-toy',
  'toy.c',
  name_prefix: '',
  c_args: '-Wno-unused-parameter',
  include_directories: public_include,
  dependencies: meson.get_compiler('c').find_library('m'),
)
