gpu_families += {'products': files('makers.cpp')}
gpu_kernels += files()
