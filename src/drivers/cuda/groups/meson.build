cuda_families += {'groups': files('communicator.cpp', 'route.cpp')}
