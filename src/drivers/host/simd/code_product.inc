// Blocks times panels of codes.

template <int kBits>
constexpr int64_t kBlockBytes = kBlockCodes * kBits / 8 * kPanel;

// A block's sum times a weight's scale, rounded once. The type that the scale was stored in changes no bit.
template <bool kHalfScales>
HWY_INLINE V scaled(Bits sum, V scale) {
  if constexpr (kSumOrigin == 0) return hn::ConvertTo(kF, sum) * scale;
  // An f16 has so few digits that its product with the shift is exact.
  if constexpr (kHalfScales) return hn::MulAdd(hn::BitCast(kF, sum), scale, scale * splat(-kFloatShift));
  return hn::MulAdd(hn::BitCast(kF, sum) - splat(kFloatShift), scale, scale * splat(0));
}

// Adds one block of some rows times one block of a panel to `totals`. With kHalfScales, the panel's scales are f16.
template <int kBits, bool kHalfScales, int kRows>
HWY_INLINE void add_block(BlockRows a, const std::byte* codes, const std::byte* scale_row, keel_dtype scale_dtype,
                          V (&totals)[kRows][2]) {
  Bits sums[kRows][2];
  sum_block<kBits, kRows>(a, codes, sums);
  V scales[2];
  load_scales(scale_row, kHalfScales ? KEEL_F16 : scale_dtype, scales);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    const V scale = splat(a[row].scale);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      totals[row][side] = hn::MulAdd(scaled<kHalfScales>(sums[row][side], scales[side]), scale, totals[row][side]);
    }
  }
}

// Follows which group of scales each block has.
struct GroupCursor {
  void advance(int64_t group) {
    used += kBlockCodes;
    if (used < group) return;
    ++index;
    used = 0;
  }

  int64_t index = 0;
  int64_t used = 0;
};

template <int kRows, class Body>
HWY_INLINE void for_each_total(V (&totals)[kRows][2], float* c, int64_t c_stride, Body body) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    body(totals[row][0], c + row * c_stride);
    body(totals[row][1], c + row * c_stride + kLanes);
  }
}

// All of a product with one strip of rows, which memory limits. Several long streams are what it serves best, so runs
// of neighbouring panels take turns, a block at a time.
template <int kBits, bool kHalfScales, int kRows>
HWY_NOINLINE void multiply_lone_strip(const CodeProduct& product) {
  const CodePanels b = product.b;
  const int64_t panels = product.panels;
  const int64_t c_stride = product.c_stride;
  const int64_t streams = prefers_few_streams() ? kFewCodeStreams : kShapes.streams;
  const int64_t ahead = prefers_few_streams() ? kNearCodesAhead : kCodesAhead;
  const int64_t spacing = (panels + streams - 1) / streams;
  clear(product);
  for (int64_t line = 0; product.streaming && line < ahead; line += kLineBytes) {
    for (int64_t panel = 0; panel < panels; panel += spacing) {
      __builtin_prefetch(b.codes.row(panel, 0) + line);
      if (line < kScalesAhead) __builtin_prefetch(b.scales.row(panel, 0) + line);
    }
  }
  for (int64_t first = 0; first < spacing; ++first) {
    BlockRows a{product.a, product.a_row_bytes};
    GroupCursor group;
    for (int64_t at = 0; at < b.codes.panel_bytes; at += kBlockBytes<kBits>, a.first += sizeof(Block)) {
      for (int64_t panel = first; panel < panels; panel += spacing) {
        const std::byte* const codes = b.codes.row(panel, 0) + at;
        const std::byte* const scales = b.scales.row(panel, group.index);
        fetch_lines<kBlockBytes<kBits>>(codes + ahead);
        __builtin_prefetch(scales + kScalesAhead);
        float* const c = product.c + panel * kPanel;
        V totals[kRows][2];
        for_each_total(totals, c, c_stride, [](V& total, const float* from) HWY_ATTR { total = load(from); });
        add_block<kBits, kHalfScales>(a, codes, scales, b.scales.dtype, totals);
        for_each_total(totals, c, c_stride, [](V total, float* to) HWY_ATTR { hn::StoreU(total, kF, to); });
      }
      group.advance(b.group);
    }
  }
}

// One of several strips that go through a panel. They share out the fetching of the next panel, so that memory is busy
// all the while. A share is several runs, of which each block fetches a line.
struct BlockStrip {
  int64_t row;
  int64_t panel;
  const std::byte* upcoming;
  int64_t runs;
  int64_t run_bytes;
};

template <int kBits, bool kHalfScales, int kRows>
HWY_NOINLINE void multiply_strip(const CodeProduct& product, const BlockStrip& strip) {
  const CodePanels& b = product.b;
  BlockRows a{product.a + strip.row * product.a_row_bytes, product.a_row_bytes};
  const std::byte* codes = b.codes.row(strip.panel, 0);
  const std::byte* upcoming = strip.upcoming;
  GroupCursor group;
  V totals[kRows][2];
#pragma GCC unroll 8
  for (auto& row : totals) row[0] = row[1] = splat(0);
  for (const std::byte* const end = codes + b.codes.panel_bytes; codes != end; codes += kBlockBytes<kBits>) {
    const std::byte* const scales = b.scales.row(strip.panel, group.index);
    for (int64_t run = 0; run < strip.runs; ++run) __builtin_prefetch(upcoming + run * strip.run_bytes, 0, 2);
    upcoming += kLineBytes;
    __builtin_prefetch(scales + b.scales.panel_bytes, 0, 2);
    add_block<kBits, kHalfScales>(a, codes, scales, b.scales.dtype, totals);
    a.first += sizeof(Block);
    group.advance(b.group);
  }
  for_each_total(totals, product.c + strip.row * product.c_stride + strip.panel * kPanel, product.c_stride,
                 [](V total, float* to) HWY_ATTR { hn::StoreU(total, kF, to); });
}

template <int kBits, bool kHalfScales, int... kIndex>
void multiply_blocks_as(const CodeProduct& product, std::integer_sequence<int, kIndex...> /*rows*/) {
  static constexpr std::array kLoneStrips{multiply_lone_strip<kBits, kHalfScales, kIndex + 1>...};
  static constexpr std::array kStrips{multiply_strip<kBits, kHalfScales, kIndex + 1>...};
  const Strips strips(product.rows, kStrips.size());
  if (strips.count == 1) return kLoneStrips[product.rows - 1](product);

  constexpr int64_t kRuns = (kBlockBytes<kBits> + kLineBytes - 1) / kLineBytes;
  const int64_t share = (kRuns + strips.count - 1) / strips.count;
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    BlockStrip strip{0, panel, product.b.codes.row(panel + 1, 0), 0, product.b.codes.panel_bytes / kRuns};
    for (int64_t index = 0, runs_left = product.streaming ? kRuns : 0; index < strips.count; ++index) {
      strip.runs = std::min(share, runs_left);
      fetch_touched(product.touched_next, strip.row, strip.row + strips.rows(index), panel * kPanel, kPanel);
      kStrips[strips.rows(index) - 1](product, strip);
      strip.row += strips.rows(index);
      strip.upcoming += strip.runs * strip.run_bytes;
      runs_left -= strip.runs;
    }
  }
}

// Takes away zero·Σx for each block. As a pass of its own, it costs symmetric weights nothing.
void subtract_zeros(const CodeProduct& product) {
  const CodePanels& b = product.b;
  const float per_correction = b.bits() == 4 ? 0x1p-3F : 0x1p-7F;
  for (int64_t block = 0; block * kBlockCodes < product.depth; ++block) {
    const int64_t group = block * kBlockCodes / b.group;
    for (int64_t panel = 0; panel < product.panels; ++panel) {
      V offsets[2];
      load_scales(b.scales, panel, group, offsets);
      for (int side = 0; side < 2; ++side) {
        offsets[side] = offsets[side] * hn::ConvertTo(kF, load_zeros(b.zeros, panel, group, side));
      }
      for (int64_t row = 0; row < product.rows; ++row) {
        const Block& x = reinterpret_cast<const Block*>(product.a + row * product.a_row_bytes)[block];
        const auto correction = static_cast<int32_t>(int64_t{x.correction} - kSumOrigin);  // A NaN's may be anything.
        const V minus_sum = splat(static_cast<float>(correction) * per_correction * x.scale);
        float* const total = product.c + row * product.c_stride + panel * kPanel;
        add_product(minus_sum, offsets[0], total);
        add_product(minus_sum, offsets[1], total + kLanes);
      }
    }
  }
}

template <int kBits>
void multiply_blocks_of(const CodeProduct& product) {
  constexpr std::make_integer_sequence<int, kShapes.blocks.strip_rows> kRows;
  if constexpr (kSumOrigin == kFloatOrigin) {
    if (product.b.scales.dtype == KEEL_F16) return multiply_blocks_as<kBits, true>(product, kRows);
  }
  multiply_blocks_as<kBits, false>(product, kRows);
}

void multiply_blocks(const CodeProduct& product) {
  product.b.bits() == 4 ? multiply_blocks_of<4>(product) : multiply_blocks_of<8>(product);
  if (product.b.zeros.first) subtract_zeros(product);
}
