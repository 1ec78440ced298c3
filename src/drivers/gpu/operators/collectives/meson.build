gpu_sources += files('makers.cpp', 'staging.cpp')
gpu_kernels += files('parallel_sums.cl')
