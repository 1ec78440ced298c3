host_sources += files(
  '../../simd/elements.cpp',
  'activation.cpp',
  'casts.cpp',
  'dynamic_ntk.cpp',
  'elementwise.cpp',
  'fill.cpp',
  'map.cpp',
  'norm.cpp',
  'rope.cpp',
  'softmax.cpp',
)
