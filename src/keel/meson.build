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
    include_directories: [public_include, include_directories('..')],
    dependencies: plugin['dependencies'] + [fmt, dependency('threads')],
    cpp_args: library_args + plugin['arguments'],
    gnu_symbol_visibility: 'inlineshidden',
    # It stays mapped, as its vendor's library does, since a name lookup cannot be interrupted.
    link_args: ['-Wl,--version-script=' + plugin_map, '-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete'],
    link_depends: plugin_map,
    install: true,
    install_dir: get_option('libdir') / 'keel',
  )
endforeach
