# Finds what the build needs, and names all that is missing at once.
cpp = meson.get_compiler('cpp')

oldest = {'gcc': '11', 'clang': '16'}.get(cpp.get_id(), '0')
if cpp.version().version_compare('<' + oldest)
  error(
    'Keel needs @0@ @1@ or later, and this is @2@.'.format(cpp.get_id(), oldest, cpp.version()),
    'Name a newer compiler in CC and CXX. See docs/installing.md.',
  )
endif

if with_tests and get_option('unity') == 'on'
  error('The tests cannot be built as units. Add -Dtests=false.')
endif

# Since Meson 1.8, a standard that is chosen on the command line reaches subprojects too.
if not get_option('cpp_std').contains('++2')
  add_project_arguments('-std=c++20', language: 'cpp')
endif

if get_option('static_libstdcxx')
  add_project_link_arguments('-static-libstdc++', '-static-libgcc', language: 'cpp')
endif

# By their names in pkg-config: the least version, and Debian's package.
wanted = {
  'libhwy': ['1.0.3', 'libhwy-dev'],
  'fmt': ['9', 'libfmt-dev'],
  'nlohmann_json': ['3.10', 'nlohmann-json3-dev'],
}
if get_option('tool')
  wanted += {'CLI11': ['2.1', 'libcli11-dev']}
endif
if with_tests
  wanted += {'cmocka': ['1.1', 'libcmocka-dev'], 'libffi': ['3', 'libffi-dev']}
endif

found = {}
missing = {}  # Debian's package, and what it is.
foreach name, need : wanted
  found += {name: dependency(name, version: '>=' + need[0], required: false, allow_fallback: true)}
  if not found[name].found()
    missing += {need[1]: '@0@ @1@ or later'.format(name, need[0])}
  endif
endforeach
if missing != {} and not find_program('pkg-config', required: false).found()
  missing += {'pkg-config': 'pkg-config, through which those are found'}
endif
if not cpp.check_header('Random123/philox.h', args: header_args)
  missing += {'librandom123-dev': 'Random123'}
endif
if with_python
  python = import('python').find_installation('python3', pure: false, modules: ['nanobind'])
  python_dep = python.dependency(include_type: 'system', required: false)
  if not python_dep.found() or not cpp.has_header('Python.h', dependencies: python_dep)
    missing += {'python@0@-dev'.format(python.language_version()): 'Python\'s headers'}
  endif
endif

if missing != {}
  lines = ['Keel cannot be built without:']
  foreach package, what : missing
    lines += '  ' + what
  endforeach
  lines += ['On Debian or Ubuntu:', '  sudo apt-get install ' + ' '.join(missing.keys())]
  if 'libcmocka-dev' in missing or 'libffi-dev' in missing
    lines += 'Only the tests need cmocka and libffi, and -Dtests=false leaves those out.'
  endif
  error('\n'.join(lines + 'For other systems, or without root, see docs/installing.md.'))
endif

# Only their headers are used, so that libkeel needs nothing but the C and C++ runtimes.
highway = found['libhwy'].partial_dependency(includes: true, compile_args: true)
fmt = found['fmt'].partial_dependency(includes: true, compile_args: true)
json = found['nlohmann_json'].partial_dependency(includes: true, compile_args: true)
cli11 = found.get('CLI11', [])
