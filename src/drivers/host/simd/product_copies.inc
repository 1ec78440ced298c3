// Moves floats into panels, and sums out of a tile.

#if HWY_TARGET != HWY_SCALAR
// Four floats from every fourth column, one column to each 128-bit block.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const float* const* columns, int64_t at) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, columns[0] + at);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, columns + hn::MaxLanes(half), at), load_blocks(half, columns, at));
  }
}
#endif

void transpose(const float* const* columns, int64_t depth, float* panel) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  done = depth / 4 * 4;
  for (int64_t side = 0; side < kPanel; side += kLanes) {
    const float* from[kLanes];
    std::copy_n(columns + side, kLanes, from);
    for (int64_t k = 0; k < done; k += 4) {
      V rows[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) rows[i] = load_blocks(kF, from + i, k);
      transpose_fours(rows);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) hn::StoreU(rows[i], kF, panel + (k + i) * kPanel + side);
    }
  }
#endif
  for (int64_t k = done; k < depth; ++k) {
    for (int64_t column = 0; column < kPanel; ++column)
      std::memcpy(panel + k * kPanel + column, columns[column] + k, sizeof(float));
  }
}

void narrow_panel(keel_dtype dtype, const float* from, std::byte* to, int64_t depth) {
  if (dtype != KEEL_BF16) return narrow(dtype, from, to, depth * kPanel);
  for (int64_t k = 0; k < depth; ++k) {
    const Bits words = shift_down<16>(bits_of(load(from + k * kPanel))) | bits_of(load(from + k * kPanel + kLanes));
    hn::StoreU(words, kI, reinterpret_cast<int32_t*>(to) + k * kLanes);
  }
}

void add_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row) {
    float* const sums = to + row * to_stride;
    for_each_piece(count, [&](auto at) HWY_ATTR { at.put(at.get(sums) + at.get(from + row * from_stride), sums); });
  }
}

void copy_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows, int64_t count) {
  for (int64_t row = 0; row < rows; ++row) {
    for_each_piece(count, [&](auto at) HWY_ATTR { at.put(at.get(from + row * from_stride), to + row * to_stride); });
  }
}
