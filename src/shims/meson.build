# Shims use only the public headers. They are built with the plugins, in keel/, where `keel run` looks for them.
shims = {}
has_opencl_shim = false
has_acl_shim = false
if not get_option('tool')
  subdir_done()
endif

lane = static_library(
  'lane',
  'job.cpp', 'lane.cpp', 'serving.cpp',
  include_directories: [public_include, include_directories('..')],
  cpp_args: library_args,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: as_one_unit,
)
shim_map = meson.current_source_dir() / 'shim.map'

# Only OpenCL's headers are used: the loader hands a layer the calls.
opencl_args = ['-DCL_TARGET_OPENCL_VERSION=300']
has_opencl_shim = cpp.has_header('CL/cl_layer.h', args: opencl_args, required: get_option('opencl'))
if has_opencl_shim
  shims += {
    'keel-shim-opencl': {
      'sources': files('opencl/command.cpp', 'opencl/layer.cpp', 'opencl/queues.cpp'),
      'arguments': opencl_args,
    },
  }
endif

# It has a few lines of assembly, for the processors that CANN runs on.
has_acl_shim = host_machine.cpu_family() in ['x86_64', 'aarch64']
if has_acl_shim
  shims += {
    'keel-shim-acl': {
      'sources': files(
        'acl/launch.cpp', 'acl/rules.cpp', 'acl/runtime.cpp', 'acl/stand_ins.cpp', 'acl/stream_calls.cpp',
        'acl/streams.cpp', 'acl/work_calls.cpp',
      ),
      'arguments': [],
    },
  }
  acl_hook_sources = files('acl/hook.c', 'acl/imports.c')
endif
