// Groups of i8 times panels of codes.

// Some rows, and the panels from `panel` on that are `spacing` apart.
struct ExactStrip {
  int64_t row;
  int64_t panel;
  int64_t spacing;
  // With one panel, a line is fetched from here on for each row of words, unless this is null.
  const std::byte* upcoming;
  int64_t upcoming_step;
};

// Adds one row of words from each panel, times the fields that go with it.
template <int kBits, int kRows, int kPanels>
HWY_INLINE void add_words(const std::byte* fields, int64_t a_row_bytes, const std::byte* const (&panels)[kPanels],
                          int64_t at, Bits (&sums)[kPanels][kRows][2]) {
#pragma GCC unroll 4
  for (int shift = 0; shift < kFieldBits; shift += kBits, fields += 4) {
#pragma GCC unroll 16
    for (int panel = 0; panel < kPanels; ++panel) {
      const Bits first = fields_of<kBits>(load_words(panels[panel] + at, 0), shift);
      const Bits second = fields_of<kBits>(load_words(panels[panel] + at, 1), shift);
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        const Bits factors = load_fields(fields + row * a_row_bytes);
        sums[panel][row][0] = add_fields(sums[panel][row][0], first, factors);
        sums[panel][row][1] = add_fields(sums[panel][row][1], second, factors);
      }
    }
  }
}

// Scales the sums of one group of some rows with one panel, and adds them to those of the groups before, in `c`.
template <int kBits>
HWY_NOINLINE void add_group(const CodeProduct& product, int64_t first_row, int64_t rows, int64_t panel, int64_t group,
                            const int32_t* sums) {
  V scales[2];
  load_scales(product.b.scales, panel, group, scales);
  const Bits zeros[2] = {load_zeros(product.b.zeros, panel, group, 0) + bits(kCodeOffset<kBits>),
                         load_zeros(product.b.zeros, panel, group, 1) + bits(kCodeOffset<kBits>)};
  const std::byte* const headers = product.a + group * exact_group_bytes(product.b.group, kBits);
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    const ExactGroup x = *reinterpret_cast<const ExactGroup*>(headers + row * product.a_row_bytes);
    float* const c = product.c + row * product.c_stride + panel * kPanel;
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side, sums += kLanes) {
      const V sum = hn::ConvertTo(kF, hn::LoadU(kI, sums) - zeros[side] * hn::Set(kI, x.sum));
      const V total = group == 0 ? splat(0) : load(c + side * kLanes);
      hn::StoreU(hn::MulAdd(sum, scales[side] * splat(x.scale), total), kF, c + side * kLanes);
    }
  }
}

// A strip so short that it must be alone has registers for several panels, which memory serves faster than one.
constexpr int exact_panels(int rows) {
  constexpr int kMostRows = kShapes.exact.strip_rows;
  return rows < (kMostRows + 1) / 2 ? std::min<int>(kMostRows / rows, kShapes.streams) : 1;
}

template <int kBits, int kRows>
HWY_NOINLINE void multiply_exact_strip(const CodeProduct& product, const ExactStrip& strip) {
  constexpr int64_t kWordCodes = 32 / kBits;
  constexpr int kPanels = exact_panels(kRows);
  const CodePanels& b = product.b;
  const int64_t a_row_bytes = product.a_row_bytes;
  const std::byte* upcoming = strip.upcoming;
  const std::byte* panels[kPanels];
  for (int i = 0; i < kPanels; ++i) {
    const int64_t panel = strip.panel + i * strip.spacing;
    panels[i] = b.codes.row(panel < product.panels ? panel : strip.panel, 0);
  }
  const std::byte* header = product.a + strip.row * a_row_bytes;
  for (int64_t group = 0, k = 0; k < product.depth; ++group, k += b.group) {
    Bits sums[kPanels][kRows][2];
#pragma GCC unroll 16
    for (int i = 0; i < kPanels * kRows; ++i) sums[i / kRows][i % kRows][0] = sums[i / kRows][i % kRows][1] = bits(0);
    const std::byte* fields = header + sizeof(ExactGroup);
    const int64_t end = (k + b.group + kWordCodes - 1) / kWordCodes * kWordRow;
    for (int64_t at = k / kWordCodes * kWordRow; at != end; at += kWordRow, fields += 4 * kFieldBits / kBits) {
      if constexpr (kPanels > 1) {
#pragma GCC unroll 16
        for (const std::byte* const panel : panels) fetch_lines<kWordRow>(panel + at + kCodesAhead);
      } else if (upcoming) {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += strip.upcoming_step;
      }
      add_words<kBits>(fields, a_row_bytes, panels, at, sums);
    }

    int32_t stored[kPanels][kRows * kPanel];
#pragma GCC unroll 32
    for (int i = 0; i < kPanels * kRows * 2; ++i) {
      hn::StoreU(sums[i / 2 / kRows][i / 2 % kRows][i % 2], kI, stored[i / 2 / kRows] + i % (2 * kRows) * kLanes);
    }
    for (int64_t i = 0, panel = strip.panel; i < kPanels && panel < product.panels; ++i, panel += strip.spacing) {
      add_group<kBits>(product, strip.row, kRows, panel, group, stored[i]);
    }
    header += exact_group_bytes(b.group, kBits);
  }
}

template <int kBits, int... kIndex>
void multiply_exact_as(const CodeProduct& product, std::integer_sequence<int, kIndex...> /*rows*/) {
  static constexpr std::array kStrips{multiply_exact_strip<kBits, kIndex + 1>...};
  const Strips strips(product.rows, kStrips.size());
  if (strips.count == 1) {
    const int64_t streams = exact_panels(static_cast<int>(product.rows));
    const int64_t spacing = (product.panels + streams - 1) / streams;
    for (int64_t panel = 0; panel < spacing; ++panel) {
      kStrips[product.rows - 1](product, {0, panel, spacing, product.b.codes.row(panel, 0) + kCodesAhead, kWordRow});
    }
    return;
  }
  const int64_t share = product.b.codes.panel_bytes / strips.count;
  const int64_t step = (kWordRow + strips.count - 1) / strips.count;
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    for (int64_t index = 0, row = 0; index < strips.count; row += strips.rows(index++)) {
      const std::byte* const upcoming = product.streaming ? product.b.codes.row(panel + 1, 0) + index * share : nullptr;
      fetch_touched(product.touched_next, row, row + strips.rows(index), panel * kPanel, kPanel);
      kStrips[strips.rows(index) - 1](product, {row, panel, 1, upcoming, step});
    }
  }
}

void multiply_exact(const CodeProduct& product) {
  constexpr std::make_integer_sequence<int, kShapes.exact.strip_rows> kRows;
  if (product.depth == 0) return clear(product);
  product.b.bits() == 4 ? multiply_exact_as<4>(product, kRows) : multiply_exact_as<8>(product, kRows);
}
