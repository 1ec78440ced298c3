host_sources += files(
  '../../simd/code_products.cpp',
  '../../simd/products.cpp',
  '../../simd/quantized.cpp',
  '../../simd/strided_products.cpp',
  'grouped_linear.cpp',
  'inputs.cpp',
  'linear.cpp',
  'linear_sparse.cpp',
  'matmul.cpp',
  'product_kernel.cpp',
  'quantization.cpp',
  'weights.cpp',
)
