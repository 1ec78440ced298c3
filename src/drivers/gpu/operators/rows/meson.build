gpu_sources += files('lines.cpp', 'makers.cpp', 'maps.cpp', 'norms.cpp', 'positions.cpp', 'quantization.cpp', 'softmax.cpp')
gpu_kernels += files(
  'activations.cl', 'casts.cl', 'coding.cl', 'dynamic_ntk.cl', 'exponential.cl', 'held_rows.cl', 'lines.cl', 'maps.cl',
  'norms.cl', 'octets.cl', 'quantization.cl', 'rope.cl', 'softmax.cl', 'wide.cl',
)
