// The twin of src/drivers/cuda/decode/ptx_streaming.cu.

UNCHECKED void stream_async(void *shared_target, const void *global_source, bool zeros) {
  copy_async(shared_target, global_source, zeros);
}

UNCHECKED void prefetch_run(const void *global_source, int bytes) {
  if (((size_t)global_source | bytes) % 16 != 0) the_machine().fault(716, "a bulk prefetch is not of whole chunks");
}
