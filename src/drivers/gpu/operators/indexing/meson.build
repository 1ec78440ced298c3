gpu_sources += files(
  'gather.cpp', 'makers.cpp', 'movement.cpp', 'multinomial.cpp', 'ranking.cpp', 'routing.cpp', 'sampling.cpp',
  'scatter.cpp', 'top_k.cpp', 'uniforms.cpp',
)
gpu_kernels += files(
  'gather.cl', 'multinomial.cl', 'rank_keys.cl', 'ranking.cl', 'routing.cl', 'sampling.cl', 'sampling_bins.cl',
  'sampling_row.cl', 'scatter.cl', 'slices.cl', 'top_k.cl', 'uniforms.cl',
)
