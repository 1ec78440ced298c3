cuda_sources += files('communicator.cpp', 'route.cpp')
