# Programs that know nothing of Keel, for tests/tool/test_shims.py to start under it.
shim_programs = {}
opencl = dependency('OpenCL', required: false)
clblast = dependency('clblast', required: false)
if has_opencl_shim and opencl.found()
  shim_programs += {
    'OPENCL_PROGRAM': executable('opencl-program', 'opencl_program.c', dependencies: [opencl, test_system_deps]),
  }
  if clblast.found()
    shim_programs += {'CLBLAST_CLIENT': executable('clblast-client', 'clblast_client.c', dependencies: [opencl, clblast])}
  endif
endif

# The two are linked in opposite ways, since the shim finds a program's calls in what the linker left.
if has_acl_shim
  acl_program = {
    'include_directories': include_directories('../../src'),
    'link_with': cann_double,
    'dependencies': test_system_deps,
  }
  shim_programs += {
    'ACL_PROGRAM': executable(
      'acl-program', 'acl_program.c', c_args: '-fno-pie', link_args: ['-no-pie', '-Wl,-z,lazy'], kwargs: acl_program,
    ),
    'FURTHER_CALLS': shared_library('further-calls', 'further_calls.c'),
    'ACL_LIBRARY': shared_library(
      'acl-library', 'acl_program.c', c_args: '-fno-plt', link_args: '-Wl,-z,now,-z,relro', kwargs: acl_program,
    ),
  }
endif
