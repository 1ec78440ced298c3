host_sources += files(
  '../../simd/products.cpp',
  'linear.cpp',
)
