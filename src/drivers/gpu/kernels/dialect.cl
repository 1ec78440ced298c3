// The dialect in which every .cl file is written: what OpenCL C 1.2 and CUDA C++ have in common, with these names.
//
// - Mark every function DEVICE, and every pointer GLOBAL or LOCAL unless it is to a variable of the lane's own.
// - Use no vector types. Give float literals their suffix. Use f64 only where HAS_F64 is 1.
// - Nothing is contracted, so write fma() for one. Division and sqrt() round correctly, and subnormals are kept.
// - All lanes of a group must reach each sync(), and each team_ and group_ function, together. So a lane that has no
// work
//   does not return early.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long i64;
typedef unsigned long u64;

// A team is this many neighbouring lanes, which CUDA runs as a warp.
#define TEAM 32
#define UNROLL _Pragma("unroll")

#ifdef __OPENCL_VERSION__

#pragma OPENCL FP_CONTRACT OFF
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local

// Also orders the group's own accesses to global memory.
DEVICE void sync(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
DEVICE void await_earlier(void) {}
DEVICE void publish(void) { mem_fence(CLK_GLOBAL_MEM_FENCE); }

DEVICE float from_f16(u16 bits) { return vload_half(0, (const half*)&bits); }
DEVICE u16 to_f16(float value) {
  u16 bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

#else

typedef double f64;

#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

#include "ptx.cu"

DEVICE void sync() { __syncthreads(); }
DEVICE void publish() { __threadfence_system(); }

// OpenCL's names. The atomics take global or local memory.
DEVICE float as_float(u32 bits) { return __uint_as_float(bits); }
DEVICE u32 as_uint(float value) { return __float_as_uint(value); }
DEVICE f64 as_double(u64 bits) { return __longlong_as_double(bits); }
DEVICE u64 as_ulong(f64 value) { return __double_as_longlong(value); }
DEVICE u32 mul_hi(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u32 clz(u32 bits) { return __clz(bits); }
DEVICE u64 clz(u64 bits) { return __clzll(bits); }
DEVICE u32 popcount(u32 bits) { return __popc(bits); }
#define atomic_add atomicAdd
#define atomic_min atomicMin
#define atomic_max atomicMax
#define atomic_or atomicOr
#define atomic_cmpxchg atomicCAS

#endif

// For integers. OpenCL's own min() and max() refuse two of different types.
DEVICE i64 lesser(i64 a, i64 b) { return a < b ? a : b; }
DEVICE i64 greater(i64 a, i64 b) { return a > b ? a : b; }
DEVICE i64 divide_up(i64 count, i64 unit) { return (count + unit - 1) / unit; }

// A kernel's first parameter. LANES, a constant, is how many lanes each group has.
typedef struct {
  i64 group;
  int lane;
  LOCAL u8* shared;     // Kernel::shared_bytes, the group's own.
  LOCAL u64* exchange;  // For teams.cl.
} Work;

// For a kernel in which each lane has one item.
DEVICE i64 item_of(Work work) { return work.group * LANES + work.lane; }

typedef struct {
  GLOBAL u8* record;
  int site;
} Check;

// Fails the command. The kernel goes on, so it must still keep within its tensors.
DEVICE void fault(Check check, i64 first, i64 second) {
  GLOBAL int* const words = (GLOBAL int*)check.record;
  if (atomic_cmpxchg(words, 0, 1) != 0) return;
  ((GLOBAL i64*)check.record)[1] = first;
  ((GLOBAL i64*)check.record)[2] = second;
  publish();
  words[1] = check.site;
}

#include "tensor.cl"
