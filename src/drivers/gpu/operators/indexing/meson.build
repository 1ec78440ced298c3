gpu_families += {'indexing': files('makers.cpp')}
gpu_kernels += files()
