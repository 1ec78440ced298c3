# For a static library that several plugins link.
plugin_part = {
  'include_directories': [public_include, include_directories('../..')],
  'dependencies': fmt,
  'cpp_args': library_args,
  'gnu_symbol_visibility': 'inlineshidden',
  'override_options': as_one_unit,
}
plugin_common = static_library('plugin-common', files('plugin.cpp', 'vendor_calls.cpp'), kwargs: plugin_part)
# For drivers that have collectives. It needs base/collective.cpp.
plugin_meeting = static_library('plugin-meeting', files('meeting.cpp'), kwargs: plugin_part)
