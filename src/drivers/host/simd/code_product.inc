// Products over panels of codes.

constexpr int64_t kWordRow = 4 * kPanel;  // The bytes of one word from each column.

HWY_INLINE Bits load_words(const std::byte* row, int side) {
  return hn::LoadU(kI, reinterpret_cast<const int32_t*>(row) + side * kLanes);
}

HWY_INLINE Bits splat_word(const std::byte* at) {
  int32_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return hn::Set(kI, word);
}

HWY_INLINE void load_scales(const Panels& scales, int64_t panel, int64_t group, V (&to)[2]) {
  const std::byte* const row = scales.row(panel, group);
  if (scales.dtype == KEEL_F16) return load_panel_row<KEEL_F16>(row, to[0], to[1]);
  if (scales.dtype == KEEL_F32) return load_panel_row<KEEL_F32>(row, to[0], to[1]);
  load_panel_row<KEEL_BF16>(row, to[0], to[1]);
}

HWY_INLINE Bits load_zeros(const Panels& zeros, int64_t panel, int64_t group, int side) {
  if (!zeros.first) return bits(0);
  const Bits words = load_words(zeros.row(panel, group / 4), side);
  return (hn::ShiftRightSame(words, static_cast<int>(group % 4 * 8)) & bits(0xFF)) - bits(0x80);
}

HWY_INLINE void add_product(V a, V b, float* total) { hn::StoreU(hn::MulAdd(a, b, load(total)), kF, total); }

// The sums of one block of some rows with one panel, as if the codes had no zeros.
template <int kBits, int kRows>
HWY_INLINE void sum_block(const std::byte* a, int64_t a_row_bytes, const std::byte* b, Bits (&sums)[kRows][2]) {
  const auto correction = [&](int row)
                              HWY_ATTR { return splat_word(a + row * a_row_bytes + offsetof(Block, correction)); };
#pragma GCC unroll 8
  for (int quad = 0; quad < kBlockCodes / 4; ++quad) {
    Bits codes[2];
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const Bits words = load_words(b + quad * kBits / 8 * kWordRow, side);
      codes[side] = kBits == 8 ? words : (quad % 2 == 0 ? words : shift_down<4>(words)) & bits(0x0F0F'0F0F);
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const Bits factors = splat_word(a + row * a_row_bytes + 4 * quad);
#pragma GCC unroll 2
      for (int side = 0; side < 2; ++side) {
        Bits& sum = sums[row][side];
        const Bits products = narrow_quads(codes[side], factors);
        if constexpr (kBits == 8) {
          sum = in_order((quad == 0 ? correction(row) : sum) + widen_narrow_sum(products));
        } else {
          sum = quad == 0 ? products : add_narrow_sums(sum, products);  // Each half is at most 16·15·127.
          if (quad == kBlockCodes / 4 - 1) sum = widen_narrow_sum(sum) + correction(row);
        }
      }
    }
  }
}

constexpr int64_t kCodesAhead = 768;
constexpr int64_t kScalesAhead = 256;

// Where a strip of rows is in its product.
struct Strip {
  const std::byte* a;
  float* c;
  int64_t index;
  int64_t count;
};

// Takes the panels from `first` on that are `spacing` apart, a block of each in turn.
template <int kBits, int kRows>
HWY_NOINLINE void multiply_block_panels(const CodeProduct& product, const Strip& strip, int64_t first,
                                        int64_t spacing) {
  constexpr int64_t kBlockBytes = kBlockCodes * kBits / 8 * kPanel;
  const CodePanels b = product.b;
  const int64_t a_row_bytes = product.a_row_bytes;
  const int64_t c_stride = product.c_stride;
  const int64_t panels = product.panels;
  const std::byte* a = strip.a;
  float* const c = strip.c;
  const bool fetches = product.streaming && strip.index == 0;
  int64_t group = 0;
  int64_t group_left = b.group;
  for (int64_t at = 0; at < b.codes.panel_bytes; at += kBlockBytes, a += sizeof(Block)) {
    for (int64_t panel = first; panel < panels; panel += spacing) {
      const std::byte* const codes = b.codes.row(panel, 0) + at;
      if (fetches) {
#pragma GCC unroll 16
        for (int64_t line = 0; line < kBlockBytes; line += 64) __builtin_prefetch(codes + kCodesAhead + line);
        __builtin_prefetch(b.scales.row(panel, group) + kScalesAhead);
      }
      Bits sums[kRows][2];
      sum_block<kBits, kRows>(a, a_row_bytes, codes, sums);
      V scales[2];
      load_scales(b.scales, panel, group, scales);
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const V scale = splat(reinterpret_cast<const Block*>(a + row * a_row_bytes)->scale);
        float* const total = c + row * c_stride + panel * kPanel;
        add_product(hn::ConvertTo(kF, sums[row][0]), scale * scales[0], total);
        add_product(hn::ConvertTo(kF, sums[row][1]), scale * scales[1], total + kLanes);
      }
    }
    group_left -= kBlockCodes;
    if (group_left > 0) continue;
    ++group;
    group_left = b.group;
  }
}

// A lone strip reads three long streams, which with their scales is what memory serves best. They are too short for the
// processor's own prefetching to get up to speed.
template <int kBits, int kRows>
void multiply_block_strip(const CodeProduct& product, const Strip& strip) {
  const int64_t spacing = strip.count == 1 ? (product.panels + 2) / 3 : product.panels;
  for (int64_t panel = 0; product.streaming && strip.count == 1 && panel < product.panels; panel += spacing) {
    for (int64_t line = 0; line < kCodesAhead; line += 64) __builtin_prefetch(product.b.codes.row(panel, 0) + line);
    for (int64_t line = 0; line < kScalesAhead; line += 64) __builtin_prefetch(product.b.scales.row(panel, 0) + line);
  }
  for (int64_t first = 0; first < spacing; ++first) multiply_block_panels<kBits, kRows>(product, strip, first, spacing);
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
        const V minus_sum = splat(static_cast<float>(x.correction) * per_correction * x.scale);
        float* const total = product.c + row * product.c_stride + panel * kPanel;
        add_product(minus_sum, offsets[0], total);
        add_product(minus_sum, offsets[1], total + kLanes);
      }
    }
  }
}

// Widens to i16, because any codes may meet here, and narrow_quads() would saturate.
template <int kBits, int kRows>
HWY_NOINLINE void multiply_exact_strip(const CodeProduct& product, const Strip& strip) {
  constexpr int64_t kWordCodes = 32 / kBits;
  const CodePanels& b = product.b;
  const int64_t a_row_bytes = product.a_row_bytes;
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    const std::byte* header = strip.a;
    // Fetching what is being read anyway is cheaper than a branch.
    Lookahead ahead{b.codes.row(panel, 0)};
    if (product.streaming) {
      ahead = Lookahead::of(ahead.next, b.codes.row(panel + product.panels, 0), b.codes.panel_bytes, kWordRow,
                            strip.index, strip.count);
    }
    for (int64_t group = 0, k = 0; k < product.depth; ++group, k += b.group) {
      Bits sums[kRows][2];
#pragma GCC unroll 8
      for (auto& row : sums) row[0] = row[1] = bits(0);
      const std::byte* pairs = header + sizeof(ExactGroup);
      const std::byte* const end = b.codes.row(panel, (k + b.group + kWordCodes - 1) / kWordCodes);
      for (const std::byte* words = b.codes.row(panel, k / kWordCodes); words != end; words += kWordRow) {
        ahead.fetch();
#pragma GCC unroll 4
        for (int shift = 0; shift < 16; shift += kBits, pairs += 4) {
          const auto pair_of = [&](Bits word) HWY_ATTR {
            if (kBits == 8 && shift == 8) return odd_bytes(word);
            return hn::ShiftRightSame(word, shift) & bits(((1U << kBits) - 1) * 0x1'0001);
          };
          const Bits first = pair_of(load_words(words, 0));
          const Bits second = pair_of(load_words(words, 1));
#pragma GCC unroll 8
          for (int row = 0; row < kRows; ++row) {
            const Bits factors = splat_word(pairs + row * a_row_bytes);
            sums[row][0] = add_pairs(sums[row][0], first, factors);
            sums[row][1] = add_pairs(sums[row][1], second, factors);
          }
        }
      }

      V scales[2];
      load_scales(b.scales, panel, group, scales);
#pragma GCC unroll 2
      for (int side = 0; side < 2; ++side) {
        const Bits zeros = load_zeros(b.zeros, panel, group, side) + bits(1U << (kBits - 1));
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          const auto& x = *reinterpret_cast<const ExactGroup*>(header + row * a_row_bytes);
          add_product(hn::ConvertTo(kF, sums[row][side] - zeros * hn::Set(kI, x.sum)), scales[side] * splat(x.scale),
                      strip.c + row * product.c_stride + panel * kPanel + side * kLanes);
        }
      }
      header += exact_group_bytes(b.group, kBits);
    }
  }
}

// For 1 row, 2 rows and so on.
using Strips = std::array<void (*)(const CodeProduct& product, const Strip& strip), kCodeStripRows>;

template <int kBits>
constexpr Strips kBlockStrips = {multiply_block_strip<kBits, 1>, multiply_block_strip<kBits, 2>,
                                 multiply_block_strip<kBits, 3>, multiply_block_strip<kBits, 4>};
template <int kBits>
constexpr Strips kExactStrips = {multiply_exact_strip<kBits, 1>, multiply_exact_strip<kBits, 2>,
                                 multiply_exact_strip<kBits, 3>, multiply_exact_strip<kBits, 4>};

void multiply_strips(const CodeProduct& product, const Strips& strips) {
  for (int64_t row = 0; row < product.rows; ++row) {
    std::fill_n(product.c + row * product.c_stride, product.panels * kPanel, 0.0F);
  }
  const int64_t count = (product.rows + kCodeStripRows - 1) / kCodeStripRows;
  for (int64_t index = 0, row = 0; index < count; ++index, row += kCodeStripRows) {
    const Strip strip{product.a + row * product.a_row_bytes, product.c + row * product.c_stride, index, count};
    strips[std::min(kCodeStripRows, product.rows - row) - 1](product, strip);
  }
}

void multiply_blocks(const CodeProduct& product) {
  multiply_strips(product, product.b.bits() == 4 ? kBlockStrips<4> : kBlockStrips<8>);
  if (product.b.zeros.first) subtract_zeros(product);
}

void multiply_exact(const CodeProduct& product) {
  multiply_strips(product, product.b.bits() == 4 ? kExactStrips<4> : kExactStrips<8>);
}
