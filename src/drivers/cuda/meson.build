# It needs no toolkit to build: vendor/cuda declares what it calls.
cuda_sources = files(
  'compiler.cpp', 'copier.cpp', 'device.cpp', 'driver.cpp', 'events.cpp', 'function.cpp', 'graph.cpp', 'library.cpp',
  'pacer.cpp', 'profiler.cpp', 'recordings.cpp', 'sharing.cpp', 'shortcuts.cpp', 'stream.cpp', 'table.cpp',
)
foreach family : ['attention', 'decode', 'groups', 'products']
  subdir(family)
endforeach

plugins += {
  'keel-driver-cuda': {
    'sources': [
      cuda_sources,
      custom_target(input: gpu_kernels + cuda_kernels, output: 'cuda_sources.cpp', command: embed_kernels),
    ],
    'parts': gpu_parts,
    'base': gpu_base,
    'dependencies': [],
    'arguments': [],
  },
}
