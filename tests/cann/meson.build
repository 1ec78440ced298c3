# The test double for CANN. This folder is laid out as an installation is, so ASCEND_HOME_PATH can name it.
cann_home = meson.current_build_dir()
cann_runtime_sources = files('control.cpp', 'devices.cpp', 'ipc.cpp', 'memory.cpp', 'streams.cpp')

# Each has `sources`, and may have `links` to those above it and further `arguments`. All are linked to libruntime.so.
cann_libraries = {
  'ascendcl': {'sources': files('ascendcl.cpp')},
  'hccd': {'sources': files('hccd.cpp')},
  'hccl': {'sources': files('hccl.cpp')},
  'msprofiler': {'sources': files('msprofiler.cpp')},
  'nnopbase': {'sources': files('descriptors.cpp')},
  'opapi': {'sources': files('opapi/loops.c', 'opapi/opapi.cpp'), 'links': ['nnopbase']},
}
if has_acl_shim
  cann_libraries += {'acl_op_compiler': {'sources': files('op_compiler.cpp')}}
endif
subdir('lib64')
alias_target('cann', cann_double, built_plugins)
