host_sources += files(
  '../../simd/products.cpp',
  '../../simd/quantized.cpp',
  'linear.cpp',
  'quantization.cpp',
)
