cuda_sources += files('few_rows.cpp')
cuda_kernels += files('few_rows.cu', 'ptx_streaming.cu')
