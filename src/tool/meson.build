if not get_option('tool')
  subdir_done()
endif

keel_tool = executable(
  'keel',
  'info.cpp', 'inspect.cpp', 'main.cpp', 'ops.cpp', 'run.cpp', 'schema_text.cpp', 'top.cpp',
  dependencies: [keel_dep, dependency('CLI11'), fmt, json],
  cpp_args: '-DFMT_HEADER_ONLY',
  # It only prints, and optimising its header-only libraries would double the time that it takes to build.
  override_options: ['optimization=0', 'debug=false'],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
