# What the CUDA and OpenCL drivers share. Each family of operators has its kernels beside its makers.
gpu_sources = files(
  'device.cpp', 'kernel_cache.cpp', 'node.cpp', 'operand.cpp', 'plan.cpp', 'pool.cpp', 'program.cpp', 'sources.cpp',
  'steps.cpp', 'stream.cpp', 'table.cpp', 'wiring.cpp',
)
gpu_kernels = files('kernels/copy.cl', 'kernels/dialect.cl', 'kernels/teams.cl', 'kernels/tensor.cl')
cuda_kernels = files('../cuda/ptx_matrix.cu', 'kernels/ptx.cu')
foreach family : ['attention', 'collectives', 'indexing', 'products', 'rows']
  subdir('operators' / family)
endforeach

gpu_parts = [plugin_common, plugin_meeting, static_library('gpu', gpu_sources, build_by_default: false, kwargs: plugin_part)]
gpu_base = [
  'base/atomic_file.cpp', 'base/attrs.cpp', 'base/collective.cpp', 'base/files.cpp', 'base/layout.cpp',
  'base/overlap.cpp', 'base/shortage.cpp',
]
embed_kernels = [find_program('embed.py'), '@OUTPUT@', '@INPUT@']
