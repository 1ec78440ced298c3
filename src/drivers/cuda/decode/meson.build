cuda_families += {'decode': files('few_rows.cpp')}
cuda_kernels += files('few_rows.cu', 'ptx_streaming.cu')
