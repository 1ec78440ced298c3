// Tensor cores and streaming memory, from sm_80 on. tests/cuda/device/ptx_matrix.cu has a twin of each function.
//
// Below, a lane of a team is at `row` = lane / 4 and `pair` = lane % 4 * 2. A u32 holds two neighbouring 16-bit
// elements, the first in its low half.

DEVICE u32 shared_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

// C (16 x 8) += A (16 x 16) B (16 x 8). The whole team calls it together.
//   a[0] = A[row][pair, +1]    a[1] = A[row + 8][pair, +1]    a[2] = A[row][pair + 8, +9]    a[3] = both
//   b[0] = B[pair, +1][row]    b[1] = B[pair + 8, +9][row]
//   c[0], c[1] = C[row][pair, +1]    c[2], c[3] = C[row + 8][pair, +1]
#define DEFINE_MMA(type)                                                              \
  DEVICE void mma_##type(float c[4], const u32 a[4], const u32 b[2]) {                \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type             \
                 ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"         \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                     \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
  }
DEFINE_MMA(bf16)
DEFINE_MMA(f16)

// Four matrices of 8 x 8, from shared memory. Lane l gives the 16 aligned bytes that are row l % 8 of matrix l / 8, and
// gets out[m] = matrix m's [row][pair, +1]. The whole team calls it together.
DEVICE void load_matrices(u32 out[4], const void* shared_row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(shared_row))
               : "memory");
}

// Likewise, but out[m] = matrix m's [pair, +1][row].
DEVICE void load_matrices_transposed(u32 out[4], const void* shared_row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
               : "r"(shared_address(shared_row))
               : "memory");
}

// Starts to copy 16 aligned bytes. With `zeros`, it writes those and reads nothing.
DEVICE void copy_async(void* shared_target, const void* global_source, bool zeros = false) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(shared_target)), "l"(__cvta_generic_to_global(global_source)), "r"(zeros ? 0 : 16)
               : "memory");
}

// Makes a batch, which may be empty, of the copies that this lane has started since its last.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this lane's newest N batches. Other lanes may read them after a barrier.
template <int N>
DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(N) : "memory");
}

// These round to nearest even. Every NaN becomes 0x7FFF.
DEVICE u32 pack_bf16(float low, float high) {
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

DEVICE u32 pack_f16(float low, float high) {
  u32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// To within 2 ulp. Subnormal results become 0.
DEVICE float exp2_fast(float power) {
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(power));
  return value;
}

// For 16 aligned bytes that are read once, and that nothing writes while this kernel runs.
DEVICE Chunk load_streaming(const void* global_source) {
  Chunk chunk;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(chunk.word[0]), "=r"(chunk.word[1]), "=r"(chunk.word[2]), "=r"(chunk.word[3])
               : "l"(__cvta_generic_to_global(global_source)));
  return chunk;
}

DEVICE void prefetch_l2(const void* global_source) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global_source)));
}
