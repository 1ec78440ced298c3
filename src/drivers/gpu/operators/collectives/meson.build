gpu_families += {'collectives': files('makers.cpp')}
gpu_kernels += files()
