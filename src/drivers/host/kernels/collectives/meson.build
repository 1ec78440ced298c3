host_sources += files('collectives.cpp', 'combine.cpp', 'linear_parallel.cpp', 'stages.cpp')
