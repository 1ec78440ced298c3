# The benchmarks use it too. It measures the machine only if it is optimised, and a sanitizer would be measured instead.
machine_limits = declare_dependency(
  link_with: static_library(
    'machine-limits',
    'machine_limits.cpp',
    cpp_args: ['-ffp-contract=fast', '-fno-sanitize=all'],
    override_options: ['optimization=2'],
    build_by_default: false,
  ),
  include_directories: '..',
  dependencies: dependency('threads'),
)

if not get_option('tool')
  subdir_done()
endif

keel_tool = executable(
  'keel',
  'cores.cpp', 'info.cpp', 'inspect.cpp', 'main.cpp', 'ops.cpp', 'profile.cpp', 'profile_table.cpp', 'program.cpp',
  'program_options.cpp', 'ranks.cpp', 'run.cpp', 'schema_text.cpp', 'shims.cpp', 'top.cpp',
  dependencies: [keel_dep, cli11, dependency('dl'), fmt, json, machine_limits],
  cpp_args: '-DFMT_HEADER_ONLY',
  # It only prints, and optimising its header-only libraries would double the time that it takes to build.
  override_options: ['optimization=0', 'debug=false'] + as_one_unit,
  install: true,
  install_dir: install_dirs['bin'],
  install_rpath: '$ORIGIN' / route['bin to lib'],
)
meson.override_find_program('keel', keel_tool)
