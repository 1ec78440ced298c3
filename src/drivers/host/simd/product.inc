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

// Of a vector in a block whose panels are `spacing` apart.
HWY_INLINE int64_t column_of(int vector, int64_t spacing) {
  return vector / 2 * spacing * kPanel + vector % 2 * kLanes;
}

// Calls `body(sum, row, column)` for each vector of a block.
template <int kRows, int kVectors, class Body>
HWY_INLINE void for_each_sum(V (&sums)[kRows][kVectors], int64_t spacing, Body body) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) body(sums[row][i], row, column_of(i, spacing));
  }
}

// Adds one term of depth to the sums of `kCount` panels from `first` on.
template <keel_dtype kDtype, int kCount, int kRows, int kVectors>
HWY_INLINE void add_term(V (&sums)[kRows][kVectors], int first, const float* a, int64_t a_stride, const std::byte* b,
                         int64_t panel_bytes) {
  V weights[2 * kCount];
#pragma GCC unroll 2
  for (int i = 0; i < kCount; ++i)
    load_panel_row<kDtype>(b + (first + i) * panel_bytes, weights[2 * i], weights[2 * i + 1]);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    const V factor = splat(a[row * a_stride]);
#pragma GCC unroll 4
    for (int i = 0; i < 2 * kCount; ++i)
      sums[row][2 * first + i] = hn::MulAdd(factor, weights[i], sums[row][2 * first + i]);
  }
}

// A block of sums that stays in registers for a run of depth, and is then added to `c`. Its panels are
// `spacing` apart, and the first is at `column` of the product.
template <keel_dtype kDtype, int kRows, int kPanels, bool kStreaming>
HWY_NOINLINE void multiply_block(const Product& product, const float* a, const std::byte* b, float* c, int64_t column,
                                 int64_t spacing, Lookahead ahead) {
  constexpr int kTogether = kRows > 2 ? kPanels : 1;  // Registers hold the rows' factors or the panels' weights.
  const int64_t a_stride = product.a_stride;
  const int64_t c_stride = product.c_stride;
  const int64_t row_bytes = product.b_row_bytes;
  const int64_t panel_bytes = product.b_panel_bytes * spacing;
  const float* const a_end = a + product.depth;
  bool accumulate = product.accumulate;
  int64_t coming_row = kRows;
  do {
    // Each run asks for a little of the next strip. Between them, the blocks of a square layer cover its rows.
    if (kRows == kStripRows && coming_row < 2 * kRows) {
#pragma GCC unroll 4
      for (int i = 0; i < 2 * kPanels; ++i) {
        __builtin_prefetch(c + coming_row * c_stride + column_of(i, spacing), 1, 2);
        __builtin_prefetch(a_end - product.depth + coming_row * a_stride + column + column_of(i, spacing), 0, 2);
      }
      ++coming_row;
    }
    V sums[kRows][2 * kPanels];
    for_each_sum(sums, spacing, [](V& sum, int, int64_t) HWY_ATTR { sum = hn::Zero(kF); });

#pragma GCC unroll 2
    for (const float* const end = a + std::min(kSumRun, a_end - a); a != end; ++a, b += row_bytes) {
      if constexpr (kStreaming && kPanels > 1) __builtin_prefetch(ahead.next + panel_bytes, 0, 2);
      if constexpr (kStreaming) ahead.fetch();
#pragma GCC unroll 4
      for (int panel = 0; panel < kPanels; panel += kTogether) {
        add_term<kDtype, kTogether>(sums, panel, a, a_stride, b, panel_bytes);
      }
    }

    if (accumulate) {
      for_each_sum(sums, spacing, [&](V& sum, int row, int64_t at) HWY_ATTR { sum += load(c + row * c_stride + at); });
    }
    if (a == a_end && product.finish.bias) {
      const float* const bias = product.finish.bias + column;
      for_each_sum(sums, spacing, [&](V& sum, int, int64_t at) HWY_ATTR { sum += load(bias + at); });
    }
    if (a == a_end && product.finish.rectifies) {
      for_each_sum(sums, spacing, [](V& sum, int, int64_t) HWY_ATTR { sum = hn::IfThenZeroElse(sum < splat(0), sum); });
    }
    for_each_sum(sums, spacing,
                 [&](V& sum, int row, int64_t at) HWY_ATTR { hn::StoreU(sum, kF, c + row * c_stride + at); });
    accumulate = true;
  } while (a != a_end);
}

// AVX-512's 32 registers hold a strip's sums for two panels, and one alone leaves its multipliers waiting for loads.
constexpr int kStripPanels = HWY_TARGET == HWY_AVX3 ? 2 : 1;

// With few rows, several panels at once give enough independent sums. They are far apart, so that each is part of a
// long stream: the processor's own prefetching serves a few of those best, and prefetch instructions only disturb it.
template <keel_dtype kDtype, bool kStreaming, int kRows, int kPanels = kRows == 1 ? 4 : (kRows == 2 ? 2 : kStripPanels)>
HWY_INLINE void multiply_strip(const Product& product, int64_t row, int64_t first = 0) {
  constexpr bool kFetches = kStreaming && kRows > 2;
  const int64_t spacing = (product.panels - first) / kPanels;
  for (int64_t panel = first; panel < first + spacing; ++panel) {
    const std::byte* const b = product.b + panel * product.b_panel_bytes;
    Lookahead ahead;
    if constexpr (kFetches) {
      const std::byte* const next =
          product.upcoming ? product.upcoming : product.b + product.panels * product.b_panel_bytes;
      ahead = Lookahead::of(b, next + panel * product.b_panel_bytes, product.b_panel_bytes, product.b_row_bytes,
                            row / kStripRows, (product.rows + kStripRows - 1) / kStripRows);
    }
    multiply_block<kDtype, kRows, kPanels, kFetches>(product, product.a + row * product.a_stride, b,
                                                     product.c + row * product.c_stride + panel * kPanel,
                                                     panel * kPanel, spacing, ahead);
  }
  if constexpr (kPanels > 1)
    multiply_strip<kDtype, kStreaming, kRows, kPanels - 1>(product, row, first + spacing * kPanels);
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
    if (product.streaming) {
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
