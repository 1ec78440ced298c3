host_sources += files(
  'gather.cpp',
  'sampling.cpp',
)
