cuda_sources += files('cublaslt.cpp', 'cuts.cpp', 'gemm.cpp', 'large_product.cpp', 'products.cpp')
cuda_kernels += files('staging.cl')
