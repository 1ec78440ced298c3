# It needs no toolkit to build: vendor/cuda declares what it calls.
cuda_sources = files(
  'compiler.cpp', 'copier.cpp', 'device.cpp', 'driver.cpp', 'events.cpp', 'function.cpp', 'graph.cpp', 'library.cpp',
  'pacer.cpp', 'profiler.cpp', 'recordings.cpp', 'sharing.cpp', 'shortcuts.cpp', 'stream.cpp', 'table.cpp',
)

# Each folder adds to cuda_kernels, and gives cuda_families its name and sources, which are compiled as one unit.
cuda_families = {}
# decode/
subdir('decode')

# attention/
subdir('attention')

# products/
subdir('products')

# groups/
subdir('groups')

cuda_parts = []
foreach name, sources : cuda_families
  cuda_parts += static_library('cuda-' + name, sources, kwargs: plugin_part)
endforeach
plugins += {
  'keel-driver-cuda': {
    'sources': [
      cuda_sources,
      custom_target(input: gpu_kernels + cuda_kernels, output: 'cuda_sources.cpp', command: embed_kernels),
    ],
    'parts': cuda_parts + gpu_parts,
    'base': gpu_base,
    'dependencies': [],
    'arguments': [],
  },
}
