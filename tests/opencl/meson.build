if has_opencl_shim
  shared_module('faulty-layer', 'faulty_layer.c', name_prefix: '')
endif
