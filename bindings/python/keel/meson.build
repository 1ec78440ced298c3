# Built here so that it lands in a folder called keel, which the package adds to its path.
python.extension_module(
  '_core',
  native_sources,
  cpp_args: nanobind_args,
  dependencies: [keel_dep, python_dep],
  link_with: nanobind,
  override_options: ['debug=false', 'optimization=2'] + as_one_unit,
  install: true,
  install_rpath: '$ORIGIN' / route['package to lib'],
  subdir: 'keel',
)
