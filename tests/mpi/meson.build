# Groups under each launcher. The programs are ranks, and the Python files start them.
mpi_world = executable('mpi-world', 'world.c', dependencies: keel_dep)
mpi_callers = []
foreach name, mpi : mpi_dependencies
  mpi_callers += executable('mpi-caller-' + name, 'caller.c', dependencies: [keel_dep, mpi.as_system(), dependency('threads')])
endforeach

foreach topic : ['mpi', 'ranks']
  test(
    topic,
    python,
    args: [files('../tool/tap.py'), 'test_' + topic],
    env: {
      'PYTHONPATH': meson.current_source_dir(),
      'FORTRAN_LIBRARY': with_fortran ? libkeel_fortran.full_path() : '',
      'KEEL': keel_tool.full_path(),
      'LIBRARY': libkeel.full_path(),
      'WORLD': mpi_world.full_path(),
    },
    depends: [keel_tool, built_plugins, mpi_world, mpi_callers, with_fortran ? libkeel_fortran : []],
    protocol: 'tap',
    suite: 'tool',
    timeout: 300,
  )
endforeach
