// The twin of src/drivers/cuda/decode/ptx_streaming.cu.

UNCHECKED void stream_async(void *shared_target, const void *global_source, bool zeros) {
  copy_async(shared_target, global_source, zeros);
}
