cuda_sources += files('flash.cpp')
cuda_kernels += files('flash.cu', 'flash_decode.cu', 'flash_prompt.cu')
