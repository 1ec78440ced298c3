gpu_families += {'rows': files('makers.cpp')}
gpu_kernels += files('activations.cl', 'exponential.cl')
