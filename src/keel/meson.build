# Plugins are built here so that they land in keel/ beside libkeel, where it looks for them.
plugin_map = meson.current_source_dir() / 'plugin.map'
built_plugins = []
foreach name, plugin : plugins
  built_plugins += shared_library(
    name,
    plugin['sources'],
    name_prefix: '',
    objects: libkeel.extract_objects(
      'base/error.cpp', 'base/process.cpp', 'base/settings.cpp', 'base/text.cpp', plugin.get('base', []),
    ),
    link_whole: plugin.get('parts', []),
    include_directories: [public_include, include_directories('..')],
    dependencies: plugin['dependencies'] + [fmt, dependency('threads')],
    cpp_args: library_args + plugin['arguments'],
    gnu_symbol_visibility: 'inlineshidden',
    override_options: as_one_unit,
    # It stays mapped, as its vendor's library does, since a name lookup cannot be interrupted.
    link_args: ['-Wl,--version-script=' + plugin_map, '-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete'],
    link_depends: plugin_map,
    install: true,
    install_dir: install_dirs['lib'] / 'keel',
  )
endforeach

built_shims = []
foreach name, shim : shims
  built_shims += shared_library(
    name,
    shim['sources'],
    name_prefix: '',
    include_directories: include_directories('..'),
    link_with: lane,
    dependencies: [keel_dep, dependency('threads'), dependency('dl')],
    cpp_args: library_args + shim['arguments'],
    gnu_symbol_visibility: 'inlineshidden',
    override_options: as_one_unit,
    # It stays mapped, since Keel's threads and the vendor's call it back.
    link_args: ['-Wl,--version-script=' + shim_map, '-Wl,-z,nodelete'],
    link_depends: shim_map,
    install: true,
    install_dir: install_dirs['lib'] / 'keel',
    install_rpath: '$ORIGIN/..',
  )
endforeach
if has_acl_shim
  built_shims += shared_library(
    'keel-shim-acl-hook',
    acl_hook_sources,
    name_prefix: '',
    include_directories: include_directories('..'),
    dependencies: [dependency('threads'), dependency('dl')],
    c_args: ['-D_GNU_SOURCE', optimised],
    gnu_symbol_visibility: 'hidden',
    override_options: ['b_sanitize=none'],
    install: true,
    install_dir: install_dirs['lib'] / 'keel',
  )
endif
