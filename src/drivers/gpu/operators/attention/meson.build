gpu_families += {'attention': files('makers.cpp')}
gpu_kernels += files()
