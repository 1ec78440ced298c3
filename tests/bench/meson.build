# The native parts of scripts/bench. Each prints JSON.
executable(
  'limits',
  'limits.cpp',
  dependencies: machine_limits,
  implicit_include_directories: false,  # Otherwise `#include <limits>` finds this very program.
)
executable('submit', 'submit.c', dependencies: keel_dep, override_options: ['optimization=2'])
executable('call', 'call.c', dependencies: [keel_dep, dependency('threads')], override_options: ['optimization=2'])
executable('queues', 'queues.c', dependencies: keel_dep, override_options: ['optimization=2'])
executable('marks', 'marks.c', dependencies: keel_dep, override_options: ['optimization=2'])
executable('heap-keel', 'heap/loop.c', 'heap/keel.c', dependencies: keel_dep, override_options: ['optimization=2'])
link_loop = static_library('link-loop', 'link/loop.c', override_options: ['optimization=2'])
executable('link-keel', 'link/keel.c', link_whole: link_loop, dependencies: keel_dep, override_options: ['optimization=2'])
executable('group-keel', 'group/loop.c', 'group/keel.c', dependencies: keel_dep, override_options: ['optimization=2'])
shared_module('keel-operators-bench', 'clock_plugin.c', name_prefix: '', include_directories: public_include)
if ucx.found()
  foreach layer, library : {'ucp': ucx, 'uct': dependency('ucx-uct')}
    executable('link-' + layer, 'link' / layer + '.c', link_whole: link_loop, dependencies: library, override_options: ['optimization=2'])
  endforeach
endif
# Only so that the linter finds a command for these. mpi_peers.py builds them with each MPI's own compiler.
static_library('mpi-engines', 'link/mpi.c', 'group/mpi.c', 'heap/openshmem.c', build_by_default: false)
if opencl.found()
  executable('opencl', 'opencl.c', dependencies: opencl)
  executable('launch', 'launch.c', dependencies: [keel_dep, opencl], override_options: ['optimization=2'])
endif
if with_fortran
  # The same arithmetic in Fortran is its peer, so that gets the best that the compiler can do.
  executable('fortran', 'fortran.f90', fortran_args: fortran_args + ['-Ofast', '-march=native'], dependencies: keel_fortran_dep)
endif
