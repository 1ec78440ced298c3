# It needs nothing of CANN's to build: vendor/cann declares what it calls.
subdir('operators')
plugins += {
  'keel-driver-ascend': {
    'sources': ascend_operator_sources + files(
      'collectives.cpp', 'communicator.cpp', 'copies.cpp', 'device.cpp', 'identity.cpp', 'library.cpp', 'memory.cpp',
      'profiler.cpp', 'runtime.cpp', 'sharing.cpp', 'stand_ins.cpp', 'stream.cpp', 'table.cpp',
    ),
    'parts': [plugin_common, plugin_meeting],
    'base': ['base/attrs.cpp', 'base/collective.cpp', 'base/layout.cpp', 'base/overlap.cpp'],
    'dependencies': [],
    'arguments': [],
  },
  'keel-transport-hccl': {
    'sources': files(
      'library.cpp', 'links/address.cpp', 'links/endpoint.cpp', 'links/receiving.cpp', 'links/sending.cpp',
      'links/table.cpp',
    ),
    'parts': plugin_common,
    'base': ['base/attrs.cpp'],
    'dependencies': [],
    'arguments': [],
  },
}
