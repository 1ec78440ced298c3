// Reading panels of codes, their scales and their zeros.

constexpr int64_t kWordRow = 4 * kPanel;  // The bytes of one word from each column.

HWY_INLINE Bits load_words(const std::byte* row, int side) {
  return hn::LoadU(kI, reinterpret_cast<const int32_t*>(row) + side * kLanes);
}

HWY_INLINE Bits splat_word(const void* at) {
  int32_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return hn::Set(kI, word);
}

HWY_INLINE void load_scales(const std::byte* row, keel_dtype dtype, V (&to)[2]) {
  if (dtype == KEEL_F16) return load_panel_row<KEEL_F16>(row, to[0], to[1]);
  if (dtype == KEEL_F32) return load_panel_row<KEEL_F32>(row, to[0], to[1]);
  load_panel_row<KEEL_BF16>(row, to[0], to[1]);
}

HWY_INLINE void load_scales(const Panels& scales, int64_t panel, int64_t group, V (&to)[2]) {
  load_scales(scales.row(panel, group), scales.dtype, to);
}

HWY_INLINE Bits load_zeros(const Panels& zeros, int64_t panel, int64_t group, int side) {
  if (!zeros.first) return bits(0);
  const Bits words = load_words(zeros.row(panel, group / 4), side);
  return (hn::ShiftRightSame(words, static_cast<int>(group % 4 * 8)) & bits(0xFF)) - bits(0x80);
}

HWY_INLINE void add_product(V a, V b, float* total) { hn::StoreU(hn::MulAdd(a, b, load(total)), kF, total); }

// The same block of some rows.
struct BlockRows {
  const Block& operator[](int row) const { return *reinterpret_cast<const Block*>(first + row * row_bytes); }

  const std::byte* first;
  int64_t row_bytes;
};

void clear(const CodeProduct& product) {
  for (int64_t row = 0; row < product.rows; ++row) {
    std::fill_n(product.c + row * product.c_stride, product.panels * kPanel, 0.0F);
  }
}

// Rows cut into strips that differ by one row at most.
struct Strips {
  Strips(int64_t all_rows, int64_t most_rows)
      : count((all_rows + most_rows - 1) / most_rows), least_rows(all_rows / count), taller(all_rows % count) {}

  [[nodiscard]] int64_t rows(int64_t index) const { return least_rows + (index < taller ? 1 : 0); }

  int64_t count;
  int64_t least_rows;
  int64_t taller;
};

// How far a stream's fetches run ahead of it.
constexpr int64_t kCodesAhead = kShapes.bytes_ahead;
constexpr int64_t kScalesAhead = 256;
// For a core that prefers few streams. Each has another of scales beside it.
constexpr int64_t kFewCodeStreams = 3;
constexpr int64_t kNearCodesAhead = 768;

// Into the first-level cache, because Intel's processors keep fewer fetches into the second in flight.
template <int64_t kBytes>
HWY_INLINE void fetch_lines(const std::byte* first) {
#pragma GCC unroll 16
  for (int64_t line = 0; line < kBytes; line += kLineBytes) __builtin_prefetch(first + line);
}
