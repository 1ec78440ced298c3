# One source, built for each MPI's own binary interface. Only the headers are used: the plugin loads the library through
# Keel. An MPI's C++ bindings are left out, since they would need linking.
mpi_dependencies = {}
foreach name, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: get_option(name))
  if mpi.found()
    mpi_dependencies += {name: mpi}
    plugins += {
      'keel-transport-' + name: {
        'sources': files('library.cpp', 'table.cpp', 'team.cpp'),
        'dependencies': [mpi.partial_dependency(includes: true, compile_args: true).as_system(), dependency('dl')],
        'arguments': [
          '-DKEEL_MPI_FOLDER="@0@"'.format(mpi.get_variable('libdir')), '-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX',
        ],
      },
    }
  endif
endforeach
