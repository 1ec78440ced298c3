// From panels of codes to panels of f32.

// A code that is `place` bits up a word, put under the exponent that gives that bit the value 1, is the float
// 2^(23 − place) + code. That saves shifting it down and converting it.
constexpr uint32_t exponent_for(int place) { return static_cast<uint32_t>(127 + 23 - place) << 23; }

template <int kBits>
HWY_INLINE void expand_as(const CodePanels& weight, int64_t panel, int64_t k, int64_t end, float* to) {
  constexpr int64_t kWordCodes = 32 / kBits;
  for (int64_t group = k / weight.group; k < end; ++group) {
    V scales[2];
    load_scales(weight.scales, panel, group, scales);
    __builtin_prefetch(weight.scales.row(panel, group) + kScalesAhead);
    const V zeros[2] = {hn::ConvertTo(kF, load_zeros(weight.zeros, panel, group, 0) + bits(1U << (kBits - 1))),
                        hn::ConvertTo(kF, load_zeros(weight.zeros, panel, group, 1) + bits(1U << (kBits - 1)))};
    const auto expand_row = [&](const Bits(&words)[2], int place) HWY_ATTR {
      const Bits exponent = bits(exponent_for(place));
#pragma GCC unroll 2
      for (int side = 0; side < 2; ++side, to += kLanes) {
        const V shifted = hn::BitCast(kF, hn::OrAnd(exponent, words[side], bits(((1U << kBits) - 1) << place)));
        hn::StoreU((shifted - (hn::BitCast(kF, exponent) + zeros[side])) * scales[side], kF, to);
      }
    };
    const int64_t stop = std::min(end, (group + 1) * weight.group);
    const auto expand_singly = [&](int64_t until) HWY_ATTR {
      for (; k < until; ++k) {
        const std::byte* const row = weight.codes.row(panel, k / kWordCodes);
        const auto shift = static_cast<int>(k % kWordCodes * kBits);
        expand_row({hn::ShiftRightSame(load_words(row, 0), shift), hn::ShiftRightSame(load_words(row, 1), shift)}, 0);
      }
    };
    expand_singly(std::min(stop, (k + kWordCodes - 1) / kWordCodes * kWordCodes));
    for (const std::byte* row = weight.codes.row(panel, k / kWordCodes); k + kWordCodes <= stop; k += kWordCodes) {
      fetch_lines<kWordRow>(row + kCodesAhead);
      const Bits low[2] = {load_words(row, 0), load_words(row, 1)};
      const Bits high[2] = {shift_down<16>(low[0]), shift_down<16>(low[1])};
#pragma GCC unroll 8
      for (int place = 0; place < 32; place += kBits) expand_row(place < 16 ? low : high, place % 16);
      row += kWordRow;
    }
    expand_singly(stop);
  }
}

void expand(const CodePanels& weight, int64_t panel, int64_t first, int64_t count, float* to) {
  if (count == 0) return;
  (weight.bits() == 4 ? expand_as<4> : expand_as<8>)(weight, panel, first, first + count, to);
}
