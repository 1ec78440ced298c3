// Matrix products over panels, and the making of panels.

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

template <bool kFlip>
HWY_INLINE void transpose_as(const float* const* columns, int64_t depth, uint32_t flip, float* panel) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  done = depth / 4 * 4;
  for (int64_t side = 0; side < kPanel; side += kLanes) {
    const float* from[kLanes];
    std::copy_n(columns + side, kLanes, from);
    const auto put = [&](V row, float* to)
                         HWY_ATTR { hn::StoreU(kFlip ? hn::Xor(row, hn::BitCast(kF, bits(flip))) : row, kF, to); };
    for (int64_t k = 0; k < done; k += 4) {
      const V a = load_blocks(kF, from, k);
      const V b = load_blocks(kF, from + 1, k);
      const V c = load_blocks(kF, from + 2, k);
      const V d = load_blocks(kF, from + 3, k);
      const V ac_low = hn::InterleaveLower(kF, a, c);
      const V ac_high = hn::InterleaveUpper(kF, a, c);
      const V bd_low = hn::InterleaveLower(kF, b, d);
      const V bd_high = hn::InterleaveUpper(kF, b, d);
      float* const to = panel + k * kPanel + side;
      put(hn::InterleaveLower(kF, ac_low, bd_low), to);
      put(hn::InterleaveUpper(kF, ac_low, bd_low), to + kPanel);
      put(hn::InterleaveLower(kF, ac_high, bd_high), to + 2 * kPanel);
      put(hn::InterleaveUpper(kF, ac_high, bd_high), to + 3 * kPanel);
    }
  }
#endif
  for (int64_t k = done; k < depth; ++k) {
    for (int64_t column = 0; column < kPanel; ++column) {
      uint32_t word = 0;
      std::memcpy(&word, columns[column] + k, sizeof word);
      word ^= flip;
      std::memcpy(panel + k * kPanel + column, &word, sizeof word);
    }
  }
}

void transpose(const float* const* columns, int64_t depth, float* panel) {
  transpose_as<false>(columns, depth, 0, panel);
}

void transpose_words(const float* const* columns, int64_t depth, uint32_t flip, float* panel) {
  transpose_as<true>(columns, depth, flip, panel);
}

void narrow_panel(keel_dtype dtype, const float* from, std::byte* to, int64_t depth) {
  if (dtype != KEEL_BF16) return narrow(dtype, from, to, depth * kPanel);
  for (int64_t k = 0; k < depth; ++k) {
    const Bits words = shift_down<16>(bits_of(load(from + k * kPanel))) | bits_of(load(from + k * kPanel + kLanes));
    hn::StoreU(words, kI, reinterpret_cast<int32_t*>(to) + k * kLanes);
  }
}

// A block of sums that stays in registers for a run of depth, and is then added to `c`.
template <keel_dtype kDtype, int kRows, int kPanels, bool kStreaming>
HWY_NOINLINE void multiply_block(const Product& product, const float* a, const std::byte* b, float* c) {
  const int64_t a_stride = product.a_stride;
  const int64_t c_stride = product.c_stride;
  const int64_t row_bytes = product.b_row_bytes;
  const int64_t panel_bytes = product.b_panel_bytes;
  const float* const a_end = a + product.depth;
  bool accumulate = product.accumulate;
  do {
    V sums[kRows][2 * kPanels];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (int i = 0; i < 2 * kPanels; ++i) sums[row][i] = hn::Zero(kF);
    }

    // In the last run, each stream turns to the panel that will take its place in the next block.
    const bool last = a_end - a <= kSumRun;
    const int64_t ahead = kSumRun * row_bytes + (last ? (kPanels - 1) * panel_bytes : 0);
#pragma GCC unroll 2
    for (const float* const end = last ? a_end : a + kSumRun; a != end; ++a, b += row_bytes) {
#pragma GCC unroll 4
      for (int panel = 0; panel < kPanels; ++panel) {
        const std::byte* const weights = b + panel * panel_bytes;
        if constexpr (kStreaming) __builtin_prefetch(weights + ahead);
        V first;
        V second;
        load_panel_row<kDtype>(weights, first, second);
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          const V factor = splat(a[row * a_stride]);
          sums[row][2 * panel] = hn::MulAdd(factor, first, sums[row][2 * panel]);
          sums[row][2 * panel + 1] = hn::MulAdd(factor, second, sums[row][2 * panel + 1]);
        }
      }
    }

#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (int i = 0; i < 2 * kPanels; ++i) {
        float* const total = c + row * c_stride + i * kLanes;
        hn::StoreU(accumulate ? sums[row][i] + load(total) : sums[row][i], kF, total);
      }
    }
    accumulate = true;
  } while (a != a_end);
}

// With few rows, several panels at once give enough independent sums, and several streams from memory.
template <keel_dtype kDtype, bool kStreaming, int kRows, int kPanels = kRows == 1 ? 4 : (kRows == 2 ? 2 : 1)>
HWY_INLINE void multiply_strip(const Product& product, int64_t row, int64_t panel = 0) {
  for (; panel + kPanels <= product.panels; panel += kPanels) {
    multiply_block<kDtype, kRows, kPanels, kStreaming>(product, product.a + row * product.a_stride,
                                                       product.b + panel * product.b_panel_bytes,
                                                       product.c + row * product.c_stride + panel * kPanel);
  }
  if constexpr (kPanels > 1) multiply_strip<kDtype, kStreaming, kRows, kPanels - 1>(product, row, panel);
}

template <keel_dtype kDtype, bool kStreaming, int kRows = kStripRows>
HWY_INLINE void multiply_rows(const Product& product, int64_t row, int64_t rows) {
  if (rows == kRows) return multiply_strip<kDtype, kStreaming, kRows>(product, row);
  if constexpr (kRows > 1) multiply_rows<kDtype, kStreaming, kRows - 1>(product, row, rows);
}

template <keel_dtype kDtype>
void multiply_as(const Product& product) {
  for (int64_t row = 0; row < product.rows; row += kStripRows) {
    const int64_t rows = std::min(kStripRows, product.rows - row);
    if (row == 0 && product.streaming) {
      multiply_rows<kDtype, true>(product, row, rows);
    } else {
      multiply_rows<kDtype, false>(product, row, rows);
    }
  }
}

void multiply(const Product& product) {
  if (product.b_dtype == KEEL_BF16) return multiply_as<KEEL_BF16>(product);
  if (product.b_dtype == KEEL_F16) return multiply_as<KEEL_F16>(product);
  multiply_as<KEEL_F32>(product);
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
