// The twin of src/drivers/cuda/ptx_matrix.cu. Its layouts are those of the PTX ISA's sections "Matrix Fragments for
// mma.m16n8k16 with floating point type" and "Warp-level matrix load instruction: ldmatrix".

UNCHECKED void require_whole_warp(void *const *records) {
  for (int lane = 0; lane < 32; ++lane) {
    if (!records[lane]) the_machine().fault(715, "some lanes have ended before an instruction for the whole warp");
  }
}

struct Fragments {
  float *c;
  const u32 *a, *b;
};

template <bool BRAIN>
UNCHECKED float fragment_element(const u32 *words, int i) {
  const u32 bits = words[i / 2] >> i % 2 * 16;
  return BRAIN ? __builtin_bit_cast(float, bits << 16) : from_f16(bits);
}

template <bool BRAIN>
UNCHECKED void meet_to_multiply(void *const *records) {
  require_whole_warp(records);
  float a[16][16], b[16][8], c[16][8];
  for (unsigned lane = 0; lane < 32; ++lane) {
    const Fragments &its = *(const Fragments *)records[lane];
    const unsigned group = lane / 4, pair = lane % 4 * 2;
    for (unsigned i = 0; i < 8; ++i)
      a[group + (i & 2) * 4][pair + i % 2 + i / 4 * 8] = fragment_element<BRAIN>(its.a, i);
    for (unsigned i = 0; i < 4; ++i) {
      b[pair + i % 2 + i / 2 * 8][group] = fragment_element<BRAIN>(its.b, i);
      c[group + i / 2 * 8][pair + i % 2] = its.c[i];
    }
  }
  the_machine().multiply(a, b, c);
  for (unsigned lane = 0; lane < 32; ++lane) {
    for (unsigned i = 0; i < 4; ++i) ((Fragments *)records[lane])->c[i] = c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

UNCHECKED void mma_bf16(float c[4], const u32 a[4], const u32 b[2]) {
  Fragments record = {c, a, b};
  the_machine().meet(~0u, meet_to_multiply<true>, &record);
}

UNCHECKED void mma_f16(float c[4], const u32 a[4], const u32 b[2]) {
  Fragments record = {c, a, b};
  the_machine().meet(~0u, meet_to_multiply<false>, &record);
}

struct MatrixRow {
  u32 *out;
  const u16 *elements;
};

template <bool TRANSPOSED>
UNCHECKED void meet_to_load(void *const *records) {
  require_whole_warp(records);
  for (unsigned lane = 0; lane < 32; ++lane) {
    const unsigned group = lane / 4, pair = lane % 4 * 2;
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      MatrixRow *const *const rows = (MatrixRow *const *)records + 8 * matrix;
      const u32 low = TRANSPOSED ? rows[pair]->elements[group] : rows[group]->elements[pair];
      const u32 high = TRANSPOSED ? rows[pair + 1]->elements[group] : rows[group]->elements[pair + 1];
      ((MatrixRow *)records[lane])->out[matrix] = low | high << 16;
    }
  }
}

UNCHECKED void load_matrix_row(Meeting meeting, MatrixRow record) {
  the_machine().check(record.elements, 16, 16, Access::read, Space::shared);
  the_machine().meet(~0u, meeting, &record);
}
UNCHECKED void load_matrices(u32 out[4], const void *shared_row) {
  load_matrix_row(meet_to_load<false>, {out, (const u16 *)shared_row});
}
UNCHECKED void load_matrices_transposed(u32 out[4], const void *shared_row) {
  load_matrix_row(meet_to_load<true>, {out, (const u16 *)shared_row});
}

// The target is poisoned at once, and the copy lands only when it is awaited.
UNCHECKED void copy_async(void *shared_target, const void *global_source, bool zeros = false) {
  if ((size_t)global_source % 16 != 0) the_machine().fault(716, "the source of an asynchronous copy is misaligned");
  if (!zeros) the_machine().check(global_source, 16, 16, Access::read, Space::global);
  the_machine().start_copy(shared_target, zeros ? nullptr : global_source);
}
UNCHECKED void commit_copies() { the_machine().commit_copies(); }
template <int N>
UNCHECKED void await_copies() {
  the_machine().await_copies(N);
}

UNCHECKED u32 rounded_to_bf16(float value) { return value != value ? 0x7FFF : to_bf16(value); }
UNCHECKED u32 pack_bf16(float low, float high) { return rounded_to_bf16(low) | rounded_to_bf16(high) << 16; }
UNCHECKED u32 pack_f16(float low, float high) { return to_f16(low) | (u32)to_f16(high) << 16; }

UNCHECKED float exp2_fast(float power) { return power < -126.0f ? 0.0f : exp2(power); }

UNCHECKED Chunk load_streaming(const void *global_source) {
  the_machine().check(global_source, 16, 16, Access::read, Space::global);
  return *(const Chunk *)global_source;
}

UNCHECKED void prefetch_l2(const void *) {}
