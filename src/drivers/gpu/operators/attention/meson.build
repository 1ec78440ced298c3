gpu_sources += files('attention.cpp', 'makers.cpp', 'write_cache.cpp')
gpu_kernels += files(
  'attend.cl', 'fa_update.cl', 'list_segments.cl', 'rotation.cl', 'segments.cl', 'slots.cl', 'write_cache.cl',
)
