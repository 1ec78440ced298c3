# Cargo builds the plugin in rust/. docs/plugins.md has the commands.
executable('host', 'host.c', dependencies: [dependency('threads'), dependency('dl')])
shared_module('softmax_effect', 'softmax_effect.c', name_prefix: '', dependencies: keel_dep)
