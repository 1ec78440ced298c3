# Only OpenCL's headers are needed to build it, and only libOpenCL.so.1 to run it.
has_opencl_driver = cpp.has_header('CL/cl.h', args: '-DCL_TARGET_OPENCL_VERSION=300', required: get_option('opencl'))
if not has_opencl_driver
  subdir_done()
endif

plugins += {
  'keel-driver-opencl': {
    'sources': [
      files('device.cpp', 'marker.cpp', 'platforms.cpp', 'runtime.cpp', 'stream.cpp', 'table.cpp'),
      custom_target(input: gpu_kernels, output: 'opencl_sources.cpp', command: embed_kernels),
    ],
    'parts': gpu_parts,
    'base': gpu_base,
    'dependencies': [],
    'arguments': [],
  },
}
