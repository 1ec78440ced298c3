// What NVRTC declares by itself, for the host's compiler. A kernel that uses a name which is not here fails to build.
//
// Kernels are compiled as for ThreadSanitizer, but not linked to it: the calls that the compiler then puts before each
// access lead to the double's own checks.
#include "machine.h"

typedef unsigned long size_t;

#define __device__
#define __host__
#define __global__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time, and a module has no other variable that starts as zeros.
#define __shared__ static

#define UNCHECKED static inline __attribute__((no_sanitize_thread))

static Machine *machine_ = (Machine *)1;
UNCHECKED Machine &the_machine() { return *machine_; }
UNCHECKED Index3 read_index(Index3 Machine::*which) { return machine_->*which; }
#define threadIdx read_index(&Machine::thread)
#define blockIdx read_index(&Machine::block)
#define blockDim read_index(&Machine::block_size)
#define gridDim read_index(&Machine::grid_size)
constexpr int warpSize = 32;

#define HOOK(name, parameters, bytes, alignment, access)                                                 \
  extern "C" __attribute__((no_sanitize_thread, used)) void hook_##name parameters asm("__tsan_" #name); \
  void hook_##name parameters {                                                                          \
    if ((size_t)at - machine_->stacks >= machine_->stack_bytes)                                          \
      machine_->check(at, bytes, alignment, Access::access, Space::any);                                 \
  }
#define HOOKS(bytes) \
  HOOK(read##bytes, (void *at), bytes, bytes, read) HOOK(write##bytes, (void *at), bytes, bytes, write)
// clang-format off
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK(read_range, (void* at, size_t bytes), bytes, 1, read)
HOOK(write_range, (void* at, size_t bytes), bytes, 1, write)
extern "C" __attribute__((no_sanitize_thread, used)) void hook_init() asm("__tsan_init");
void hook_init() {}
// clang-format on

extern "C" __attribute__((visibility("hidden"))) unsigned char __ehdr_start[], __bss_start[], _end[];
template <class Parameter>
Parameter parameter_of(void (*)(Parameter));
#define EXPORT_KERNEL(name, most_lanes)                                                                        \
  UNCHECKED void run_##name(const void *parameter) { name(*(const decltype(parameter_of(name)) *)parameter); } \
  extern "C" __attribute__((visibility("default"))) const KernelImage double_##name = {                        \
      run_##name, sizeof(parameter_of(name)), most_lanes, &machine_, __ehdr_start, __bss_start, _end};

// Barriers and meetings.

UNCHECKED void __syncthreads() { machine_->barrier(0); }
UNCHECKED int __syncthreads_count(int vote) { return machine_->barrier(vote); }
UNCHECKED int __syncthreads_or(int vote) { return machine_->barrier(vote) != 0; }
UNCHECKED int __syncthreads_and(int vote) { return machine_->barrier(!vote) == 0; }
UNCHECKED void __threadfence_block() {}
UNCHECKED void __threadfence() {}
UNCHECKED void __threadfence_system() { asm volatile("" ::: "memory"); }
UNCHECKED void __trap() { machine_->fault(719, "it trapped"); }
UNCHECKED void meet_only(void *const *) {}
UNCHECKED void __syncwarp(unsigned mask = ~0u) { machine_->meet(mask, meet_only, &mask); }
UNCHECKED int lane_in_warp() { return machine_->thread.x % 32; }

struct Shuffle {
  unsigned long given, got;
  int source;
};
UNCHECKED void meet_to_shuffle(void *const *records) {
  Shuffle *const *const lanes = (Shuffle *const *)records;
  for (int i = 0; i < 32; ++i) {
    if (lanes[i]) lanes[i]->got = lanes[lanes[i]->source] ? lanes[lanes[i]->source]->given : ~0ul;
  }
}
// A source past the end of the lane's own part of the warp, or before `lowest`, gives it its own value.
template <class T>
UNCHECKED T shuffle(unsigned mask, T value, int source, int lowest, int width) {
  const int lane = lane_in_warp();
  Shuffle record = {0, 0, source < lowest || source >= lane / width * width + width ? lane : source};
  __builtin_memcpy(&record.given, &value, sizeof value);
  machine_->meet(mask, meet_to_shuffle, &record);
  __builtin_memcpy(&value, &record.got, sizeof value);
  return value;
}
#define SHUFFLE(name, source, lowest)                                  \
  template <class T>                                                   \
  UNCHECKED auto name(unsigned mask, T value, int n, int width = 32) { \
    const int lane = lane_in_warp(), first = lane / width * width;     \
    return shuffle(mask, +value, source, lowest, width);               \
  }
SHUFFLE(__shfl_sync, first + (n & (width - 1)), 0)
SHUFFLE(__shfl_xor_sync, lane ^ (n & 31), 0)
SHUFFLE(__shfl_up_sync, lane - (n & 31), first)
SHUFFLE(__shfl_down_sync, lane + (n & 31), 0)

UNCHECKED void meet_to_vote(void *const *records) {
  unsigned ballot = 0;
  for (int i = 0; i < 32; ++i) ballot |= records[i] ? *(unsigned *)records[i] << i : 0;
  for (int i = 0; i < 32; ++i) {
    if (records[i]) *(unsigned *)records[i] = ballot;
  }
}
UNCHECKED unsigned __ballot_sync(unsigned mask, int vote) {
  unsigned record = vote != 0;
  machine_->meet(mask, meet_to_vote, &record);
  return record;
}
UNCHECKED int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
UNCHECKED int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// Memory.

#define ATOMIC(Type, name, parameters, result)                                   \
  UNCHECKED Type name parameters {                                               \
    machine_->check(at, sizeof(Type), sizeof(Type), Access::atomic, Space::any); \
    const Type old = *at;                                                        \
    *at = result;                                                                \
    return old;                                                                  \
  }
#define ATOMICS(Type)                                                         \
  ATOMIC(Type, atomicAdd, (Type * at, Type value), old + value)               \
  ATOMIC(Type, atomicExch, (Type * at, Type value), value)                    \
  ATOMIC(Type, atomicMin, (Type * at, Type value), value < old ? value : old) \
  ATOMIC(Type, atomicMax, (Type * at, Type value), value > old ? value : old) \
  ATOMIC(Type, atomicAnd, (Type * at, Type value), old &value)                \
  ATOMIC(Type, atomicOr, (Type * at, Type value), old | value)                \
  ATOMIC(Type, atomicCAS, (Type * at, Type expected, Type value), old == expected ? value : old)
ATOMICS(int)
ATOMICS(unsigned)
ATOMICS(unsigned long long)
ATOMIC(unsigned, atomicInc, (unsigned *at, unsigned most), old >= most ? 0 : old + 1)

#define CACHED_LOAD(name)             \
  template <class T>                  \
  static inline T name(const T *at) { \
    return *at;                       \
  }
CACHED_LOAD(__ldg)
CACHED_LOAD(__ldcg)
CACHED_LOAD(__ldcs)

struct __align__(8) float2 {
  float x, y;
};
struct __align__(16) float4 {
  float x, y, z, w;
};
struct __align__(8) uint2 {
  unsigned x, y;
};
struct __align__(16) uint4 {
  unsigned x, y, z, w;
};
UNCHECKED float2 make_float2(float x, float y) { return {x, y}; }
UNCHECKED float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
UNCHECKED uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
UNCHECKED uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

// Bits.

#define BIT_CAST(name, To, From) \
  UNCHECKED To name(From value) { return __builtin_bit_cast(To, value); }
BIT_CAST(__int_as_float, float, int)
BIT_CAST(__uint_as_float, float, unsigned)
BIT_CAST(__float_as_int, int, float)
BIT_CAST(__float_as_uint, unsigned, float)
BIT_CAST(__longlong_as_double, double, long long)
BIT_CAST(__double_as_longlong, long long, double)
UNCHECKED unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
UNCHECKED unsigned long long __umul64hi(unsigned long a, unsigned long b) { return (unsigned __int128)a * b >> 64; }
UNCHECKED int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
UNCHECKED int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
UNCHECKED int __popc(unsigned bits) { return __builtin_popcount(bits); }
UNCHECKED int __ffs(int bits) { return __builtin_ffs(bits); }
UNCHECKED unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const unsigned long bytes = (unsigned long)high << 32 | low;
  unsigned word = 0;
  for (int i = 0; i < 4; ++i) word |= (bytes >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
  return word;
}

// Mathematics. The host's functions are as accurate as CUDA's or more so, and do not give the same bits.

#define MATH(name, parameters, arguments)                                             \
  UNCHECKED float name##f parameters(float) { return __builtin_##name##f arguments; } \
  UNCHECKED float name parameters(float) { return __builtin_##name##f arguments; }    \
  UNCHECKED double name parameters(double) { return __builtin_##name arguments; }
#define ONE_(T) (T a)
#define TWO_(T) (T a, T b)
#define THREE_(T) (T a, T b, T c)
#define SCALED_(T) (T a, int b)
#define SPLIT_(T) (T a, int *b)
#define MATH1(name) MATH(name, ONE_, (a))
#define MATH2(name) MATH(name, TWO_, (a, b))
#define QUESTION(name)                                         \
  UNCHECKED bool name(float a) { return __builtin_##name(a); } \
  UNCHECKED bool name(double a) { return __builtin_##name(a); }
#define EXTREMES(Result, A, B)                                             \
  UNCHECKED Result min(A a, B b) { return (Result)a < (Result)b ? a : b; } \
  UNCHECKED Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define INTEGER_EXTREMES(T)                                                                      \
  EXTREMES(T, T, T)                                                                              \
  EXTREMES(unsigned T, unsigned T, unsigned T)                                                   \
  EXTREMES(unsigned T, T, unsigned T) EXTREMES(unsigned T, unsigned T, T) UNCHECKED T abs(T a) { \
    return a < 0 ? -a : a;                                                                       \
  }
// clang-format off
MATH1(sqrt) MATH1(cbrt) MATH1(fabs) MATH1(floor) MATH1(ceil) MATH1(trunc) MATH1(rint) MATH1(round) MATH1(nearbyint)
MATH1(exp) MATH1(exp2) MATH1(expm1) MATH1(log) MATH1(log2) MATH1(log10) MATH1(log1p) MATH1(erf) MATH1(erfc)
MATH1(sin) MATH1(cos) MATH1(tan) MATH1(tanh) MATH1(atan)
MATH2(pow) MATH2(fmod) MATH2(copysign) MATH2(atan2) MATH2(nextafter) MATH2(remainder)
MATH(fma, THREE_, (a, b, c)) MATH(ldexp, SCALED_, (a, b)) MATH(frexp, SPLIT_, (a, b))
QUESTION(isnan) QUESTION(isinf) QUESTION(isfinite) QUESTION(signbit)
INTEGER_EXTREMES(int) INTEGER_EXTREMES(long) INTEGER_EXTREMES(long long)

// These pass over NaN, and take -0 to be less than +0.
#define REAL_EXTREMES(T, least, most)                                                          \
  UNCHECKED T least(T a, T b) { return a < b || b != b || (a == b && signbit(a)) ? a : b; }    \
  UNCHECKED T most(T a, T b) { return a > b || b != b || (a == b && signbit(b)) ? a : b; }
REAL_EXTREMES(float, fminf, fmaxf) REAL_EXTREMES(float, fmin, fmax) REAL_EXTREMES(double, fmin, fmax)
REAL_EXTREMES(float, min, max) REAL_EXTREMES(double, min, max)
UNCHECKED double rsqrt(double a) { return 1 / sqrt(a); }
// clang-format on
UNCHECKED float rsqrt(float a) { return rsqrt((double)a); }
UNCHECKED float rsqrtf(float a) { return rsqrt(a); }
UNCHECKED double sinpi(double a) { return __builtin_sinl(fmod(a, 2.0) * 3.14159265358979323846L); }
UNCHECKED double cospi(double a) { return __builtin_cosl(fmod(a, 2.0) * 3.14159265358979323846L); }
UNCHECKED float sinpi(float a) { return sinpi((double)a); }
UNCHECKED float cospi(float a) { return cospi((double)a); }
UNCHECKED float __expf(float a) { return exp(a); }
UNCHECKED float __logf(float a) { return log(a); }
UNCHECKED float __log2f(float a) { return log2(a); }
UNCHECKED float __fdividef(float a, float b) { return a / b; }
UNCHECKED float __frcp_rn(float a) { return 1 / a; }
UNCHECKED float __fmaf_rn(float a, float b, float c) { return fma(a, b, c); }
