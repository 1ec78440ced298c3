# AddressSanitizer checks what the driver hands over. UndefinedBehaviorSanitizer would check only the double, and slowly.
cann_dep = declare_dependency(
  compile_args: ['-O1', '-g1', '-Wno-missing-field-initializers', '-fno-sanitize=undefined'],
  include_directories: include_directories('..', '../../../src'),
  dependencies: dependency('threads'),
)
cann_built = {
  'runtime': shared_library('runtime', cann_runtime_sources, dependencies: cann_dep, override_options: as_one_unit),
}
cann_double = [cann_built['runtime']]
foreach name, library : cann_libraries
  links = []
  foreach other : ['runtime'] + library.get('links', [])
    links += cann_built[other]
  endforeach
  cann_built += {
    name: shared_library(
      name,
      library['sources'],
      link_with: links,
      cpp_args: library.get('arguments', []),
      dependencies: cann_dep,
    ),
  }
  cann_double += cann_built[name]
endforeach
