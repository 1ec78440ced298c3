gpu_sources += files('gates.cpp', 'linear.cpp', 'linear_sparse.cpp', 'makers.cpp', 'tiling.cpp')
gpu_kernels += files('matrices.cl', 'product.cl', 'sparse_product.cl', 'tile_sums.cl')
