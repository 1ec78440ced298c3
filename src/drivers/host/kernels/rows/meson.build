host_sources += files(
  'activation.cpp',
  'casts.cpp',
  'dynamic_ntk.cpp',
  'elementwise.cpp',
  'fill.cpp',
  'norm.cpp',
  'rope.cpp',
  'softmax.cpp',
)
