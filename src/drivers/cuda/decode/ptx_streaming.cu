// Reading memory that is read once. tests/cuda/device/ptx_streaming.cu has a twin of each function.
#include "ptx_matrix.cu"

// Like copy_async(), but what it brings is the first to leave the cache, which then keeps the activations.
//
// Before CUDA 13.4, the assembler makes an illegal instruction of this if it can split the shared address into a part
// for the lane and one for the team. The xor prevents that, since it cannot know that %tid.y is always 0.
DEVICE void stream_async(void* shared_target, const void* global_source, bool zeros) {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile(
      "{ .reg .u32 whole; mov.u32 whole, %%tid.y; xor.b32 whole, whole, %0;"
      " cp.async.cg.shared.global.L2::cache_hint [whole], [%1], 16, %2, %3; }"
      :
      : "r"(shared_address(shared_target)), "l"(__cvta_generic_to_global(global_source)), "r"(zeros ? 0 : 16),
        "l"(policy)
      : "memory");
}
