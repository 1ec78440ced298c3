// The left-hand sides of integer products.

// Bytes 0 2 4 6 1 3 5 7, which is how the two halves of a word of nibbles pair with them.
HWY_INLINE void put_even_first(int8_t* codes) {
  uint64_t bytes = 0;
  std::memcpy(&bytes, codes, sizeof bytes);
  uint64_t swap = (bytes ^ (bytes >> 8)) & 0x0000'FF00'0000'FF00;
  bytes ^= swap ^ (swap << 8);
  swap = (bytes ^ (bytes >> 16)) & 0x0000'0000'FFFF'0000;
  bytes ^= swap ^ (swap << 16);
  std::memcpy(codes, &bytes, sizeof bytes);
}

HWY_INLINE void make_block(const float* x, int32_t width, Block& block) {
  // Magnitudes are compared as integers, where NaN is the greatest.
  Bits reach = bits(0);
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBlockCodes; i += kLanes) {
    const V steps = load(x + i) * splat(1.0F / 127);
    reach = hn::Max(reach, width == 8 ? reach_of(steps) : bits_of(hn::Abs(steps)));
  }
  const V scale = hn::BitCast(kF, hn::MaxOfLanes(kI, reach));
  block.scale = hn::GetLane(scale);
  if (!std::isnormal(block.scale)) {
    block = {.scale = block.scale < 1 ? 0 : std::numeric_limits<float>::quiet_NaN()};
    return;
  }
  const V gain = splat(1) / scale;
  V sum = splat(0);
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBlockCodes; i += kLanes) {
    const V codes = whole(load(x + i) * gain);
    store_codes(codes, block.codes + i);
    sum = sum + codes;
  }
  block.correction = -(1 << (width - 1)) * static_cast<int32_t>(sum_of(sum));
  for (int64_t i = 0; width == 4 && i < kBlockCodes; i += 8) put_even_first(block.codes + i);
}

void make_blocks(const float* x, int64_t count, int32_t width, Block* blocks) {
  float last[kBlockCodes];
  for (; count > 0; count -= kBlockCodes, x += kBlockCodes) {
    if (count < kBlockCodes) {
      std::fill(std::copy_n(x, count, last), std::end(last), 0.0F);
      return make_block(last, width, *blocks);
    }
    make_block(x, width, *blocks++);
  }
}

// One shift and mask takes codes j and j + kHalf out of a word of weights, so those make a pair here.
template <int kBits>
HWY_INLINE void make_exact_as(const int8_t* x, int64_t group, int64_t index, float scale, std::byte* to) {
  constexpr int64_t kWordCodes = 32 / kBits;
  constexpr int64_t kHalf = kWordCodes / 2;
  auto* const pairs = reinterpret_cast<int16_t*>(to + sizeof(ExactGroup));
  const int64_t lead = index * group % kWordCodes;
  const int64_t length = 2 * exact_words(group, kBits);
  int32_t sum = 0;
  const auto convert = [&]<int64_t kCount>(const int8_t(&codes)[kCount], int64_t at) HWY_ATTR {
    for (int64_t word = 0; word < kCount; word += kWordCodes) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < kWordCodes; ++i) pairs[at + word + i] = int16_t{codes[word + i / 2 + i % 2 * kHalf]};
    }
    for (const int8_t code : codes) sum += code;
  };
  for (int64_t at = 0; at < length;) {
    if (at >= lead && at - lead + kBlockCodes <= group) {
      int8_t codes[kBlockCodes];
      std::memcpy(codes, x + (at - lead), kBlockCodes);
      convert(codes, at);
      at += kBlockCodes;
    } else {
      int8_t codes[kWordCodes] = {};
      for (int64_t k = std::max(at, lead); k < std::min(at + kWordCodes, lead + group); ++k)
        codes[k - at] = x[k - lead];
      convert(codes, at);
      at += kWordCodes;
    }
  }
  *reinterpret_cast<ExactGroup*>(to) = {scale, sum};
}

void make_exact(const int8_t* x, int64_t group, int64_t index, int32_t width, float scale, std::byte* to) {
  (width == 4 ? make_exact_as<4> : make_exact_as<8>)(x, group, index, scale, to);
}
