// From panels of codes to panels of f32.

template <int kBits>
HWY_INLINE void expand_as(const CodePanels& weight, int64_t panel, int64_t k, int64_t end, float* to) {
  constexpr int64_t kWordCodes = 32 / kBits;
  for (int64_t group = k / weight.group; k < end; ++group) {
    V scales[2];
    load_scales(weight.scales, panel, group, scales);
    const Bits zeros[2] = {load_zeros(weight.zeros, panel, group, 0) + bits(1U << (kBits - 1)),
                           load_zeros(weight.zeros, panel, group, 1) + bits(1U << (kBits - 1))};
    const auto expand_row = [&](const std::byte* words, int shift) HWY_ATTR {
#pragma GCC unroll 2
      for (int side = 0; side < 2; ++side, to += kLanes) {
        const Bits codes = hn::ShiftRightSame(load_words(words, side), shift) & bits((1U << kBits) - 1);
        hn::StoreU(hn::ConvertTo(kF, codes - zeros[side]) * scales[side], kF, to);
      }
    };
    for (const int64_t stop = std::min(end, (group + 1) * weight.group); k < stop;) {
      const std::byte* const words = weight.codes.row(panel, k / kWordCodes);
      __builtin_prefetch(words + 1024);
      if (k % kWordCodes == 0 && k + kWordCodes <= stop) {
#pragma GCC unroll 8
        for (int shift = 0; shift < 32; shift += kBits) expand_row(words, shift);
        k += kWordCodes;
      } else {
        expand_row(words, static_cast<int>(k % kWordCodes * kBits));
        ++k;
      }
    }
  }
}

void expand(const CodePanels& weight, int64_t panel, int64_t first, int64_t count, float* to) {
  if (count == 0) return;
  (weight.bits() == 4 ? expand_as<4> : expand_as<8>)(weight, panel, first, first + count, to);
}
