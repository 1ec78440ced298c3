// The left-hand sides of integer products.

// Bytes 0 2 4 6 1 3 5 7, which is how the two halves of a word of nibbles pair with them.
HWY_INLINE void put_even_first(Block& block) {
  alignas(16) constexpr int8_t kOrder[16] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  for (int8_t* codes = block.codes; codes != std::end(block.codes); codes += 16) {
#if HWY_TARGET == HWY_SCALAR
    int8_t plain[16];
    std::memcpy(plain, codes, sizeof plain);
    for (int i = 0; i < 16; ++i) codes[i] = plain[kOrder[i]];
#else
    constexpr hn::Full128<int8_t> kBytes;
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(kBytes, codes), hn::Load(kBytes, kOrder)), kBytes, codes);
#endif
  }
}

// Lane i is the fold of the lanes of `vectors[i]`, which are overwritten.
template <class Fold>
HWY_INLINE Bits fold_each(Bits (&vectors)[kLanes], [[maybe_unused]] Fold fold) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) {
      vectors[i] = fold(hn::ConcatEven(kI, vectors[2 * i + 1], vectors[2 * i]),
                        hn::ConcatOdd(kI, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
#endif
  return vectors[0];
}

// Up to kLanes blocks, so that their scales and sums take one vector each.
HWY_NOINLINE void make_some_blocks(const float* x, int64_t count, int32_t width, Block* blocks) {
  Bits parts[kLanes];
  for (int64_t block = 0; block < kLanes; ++block) {
    // Magnitudes are compared as integers, where NaN is the greatest.
    Bits reach = bits(0);
#pragma GCC unroll 4
    for (int64_t i = 0; block < count && i < kBlockCodes; i += kLanes) {
      const V steps = load(x + block * kBlockCodes + i) * splat(1.0F / 127);
      reach = hn::Max(reach, width == 8 ? reach_of(steps) : bits_of(hn::Abs(steps)));
    }
    parts[block] = reach;
  }
  const Bits reach = fold_each(parts, [](Bits a, Bits b) HWY_ATTR { return hn::Max(a, b); });
  const auto is_tiny = hn::RebindMask(kF, reach < bits(0x0080'0000));
  const Bits nan_if_infinite = hn::IfThenElse(reach > bits(0x7F7F'FFFF), bits(0x7FC0'0000), reach);
  const V scale = hn::IfThenZeroElse(is_tiny, hn::BitCast(kF, nan_if_infinite));
  float scales[kLanes];
  float gains[kLanes];
  hn::StoreU(scale, kF, scales);
  hn::StoreU(hn::IfThenZeroElse(is_tiny, splat(1) / scale), kF, gains);

  for (int64_t block = 0; block < count; ++block) {
    Bits sum = bits(0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < kBlockCodes; i += kLanes) {
      // The sum's last bits are the nearest whole number. Where it is NaN, any code will do.
      const V shifted = hn::MulAdd(load(x + block * kBlockCodes + i), splat(gains[block]), splat(kFloatShift));
      const Bits codes = bits_of(shifted) - bits(kFloatOrigin);
      hn::StoreU(hn::DemoteTo(kCodes, codes), kCodes, blocks[block].codes + i);
      sum = sum + codes;
    }
    parts[block] = sum;
  }
  const Bits sums = fold_each(parts, [](Bits a, Bits b) HWY_ATTR { return a + b; });
  int32_t corrections[kLanes];
  hn::StoreU(bits(kSumOrigin) - sums * bits(1U << (width - 1)), kI, corrections);
  for (int64_t block = 0; block < count; ++block) {
    blocks[block].scale = scales[block];
    blocks[block].correction = corrections[block];
    if (width == 4) put_even_first(blocks[block]);
  }
}

void make_blocks(const float* x, int64_t count, int32_t width, Block* blocks) {
  const int64_t complete = count / kBlockCodes;
  for (int64_t first = 0; first < complete; first += kLanes) {
    make_some_blocks(x + first * kBlockCodes, std::min(kLanes, complete - first), width, blocks + first);
  }
  if (count % kBlockCodes == 0) return;
  float last[kBlockCodes] = {};
  std::copy_n(x + complete * kBlockCodes, count % kBlockCodes, last);
  make_some_blocks(last, 1, width, blocks + complete);
}

constexpr int kFieldBits = 8 * sizeof(Field);

// A group starts with the word of weights that has its first code, and is zeros where those are its neighbours'.
constexpr int64_t exact_fields(int64_t group, int32_t width) {
  const int64_t word_codes = 32 / width;
  return (group / word_codes + (group % word_codes == 0 ? 0 : 2)) * word_codes;
}

int64_t exact_group_bytes(int64_t group, int32_t width) {
  return int64_t{sizeof(ExactGroup)} + exact_fields(group, width) * int64_t{sizeof(Field)};
}

// One shift and mask takes codes that are kApart from each other out of a word of weights, so those make a word here.
template <int kBits>
HWY_INLINE void make_exact_as(const int8_t* x, int64_t group, int64_t index, float scale, std::byte* to) {
  constexpr int64_t kWordCodes = 32 / kBits;
  constexpr int64_t kWordFields = 32 / kFieldBits;
  constexpr int64_t kApart = kWordCodes / kWordFields;
  auto* const fields = reinterpret_cast<Field*>(to + sizeof(ExactGroup));
  const int64_t lead = index * group % kWordCodes;
  const int64_t length = exact_fields(group, kBits);
  int32_t sum = 0;
  const auto convert = [&]<int64_t kCount>(const int8_t(&codes)[kCount], int64_t at) HWY_ATTR {
    for (int64_t word = 0; word < kCount; word += kWordCodes) {
#pragma GCC unroll 8
      for (int64_t i = 0; i < kWordCodes; ++i) {
        fields[at + word + i] = Field{codes[word + i / kWordFields + i % kWordFields * kApart]};
      }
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
