// The instructions of every CUDA kernel that have no name in C++. Only files whose names start with "ptx" hold
// assembly.

DEVICE float from_f16(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE u16 to_f16(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// From sm_90 on, a kernel may start while those before it still run. This lets the next one start.
DEVICE void admit_later() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the kernels before have ended, and what they wrote can be read.
DEVICE void await_earlier() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The group's memory, whose size the launch gives.
DEVICE u8* dynamic_shared() {
  extern __shared__ __align__(128) u8 memory[];
  return memory;
}
