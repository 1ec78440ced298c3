// What attention's two products share: the shapes of their blocks of sums, and how they read a key.

#undef KEEL_UNROLL
#define KEEL_UNROLL _Pragma("GCC unroll 16")

// A plain block is this many queries, by this many keys or vectors of a value.
constexpr int kPlainRows = 3;
constexpr int kPlainKeys = kLanes < 4 ? 2 : 4;
constexpr int kPlainVectors = 4;

int64_t plain_blocks(int64_t rows, int64_t keys, int64_t width) {
  return divide_up(rows, kPlainRows) * divide_up(keys, kPlainKeys) * divide_up(width, kPlainVectors * kLanes);
}

void list(const std::byte* first, int64_t stride, int64_t count, const std::byte** to) {
  const hn::ScalableTag<intptr_t> addresses;
  constexpr int64_t kAtOnce = hn::MaxLanes(addresses);
  HWY_ALIGN intptr_t offsets[kAtOnce];
  KEEL_UNROLL
  for (int64_t i = 0; i < kAtOnce; ++i) offsets[i] = i * stride;
  auto next = hn::Set(addresses, reinterpret_cast<intptr_t>(first)) + hn::Load(addresses, offsets);
  int64_t done = 0;
#pragma GCC unroll 2
  for (; done + kAtOnce <= count; done += kAtOnce, next += hn::Set(addresses, kAtOnce * stride)) {
    std::memcpy(to + done, &next, sizeof next);
  }
  for (; done < count; ++done) to[done] = first + done * stride;
}

// Four rows go as two and two, since one alone has too few sums to keep the multipliers busy.
HWY_INLINE int64_t plain_rows(int64_t left) { return left == kPlainRows + 1 ? 2 : std::min<int64_t>(left, kPlainRows); }

template <keel_dtype kDtype>
HWY_INLINE V load_channels(const std::byte* row, int64_t channel) {
  if constexpr (kDtype == KEEL_F16) {
    return load_f16(row + 2 * channel);
  } else if constexpr (kDtype == KEEL_BF16) {
    return load_bf16(row + 2 * channel);
  } else if constexpr (kDtype == KEEL_I8) {
    const hn::Rebind<int8_t, Floats> codes;
    return hn::ConvertTo(kF, hn::PromoteTo(kI, hn::LoadU(codes, reinterpret_cast<const int8_t*>(row + channel))));
  } else {
    return load(reinterpret_cast<const float*>(row) + channel);
  }
}

// Calls `body(type)`, where `type()` is `dtype` as a constant.
template <class Body>
HWY_INLINE auto with_key_type(keel_dtype dtype, Body body) {
  if (dtype == KEEL_F16) return body(std::integral_constant<keel_dtype, KEEL_F16>());
  if (dtype == KEEL_BF16) return body(std::integral_constant<keel_dtype, KEEL_BF16>());
  if (dtype == KEEL_I8) return body(std::integral_constant<keel_dtype, KEEL_I8>());
  return body(std::integral_constant<keel_dtype, KEEL_F32>());
}

// A strip of rows times a panel.
struct PackedSums {
  V at[kPackedRows][2];

  // `factors` is a column, whose rows are `stride` apart.
  template <bool kFirst = false>
  HWY_INLINE void add_term(const float* factors, int64_t stride, const float* panel_row) {
    const V low = load(panel_row);
    const V high = load(panel_row + kLanes);
    KEEL_UNROLL
    for (int row = 0; row < kPackedRows; ++row) {
      const V factor = splat(factors[row * stride]);
      at[row][0] = kFirst ? factor * low : hn::MulAdd(factor, low, at[row][0]);
      at[row][1] = kFirst ? factor * high : hn::MulAdd(factor, high, at[row][1]);
    }
  }

  // Calls `body(sum, its offset)` for a block in memory whose rows are `stride` apart.
  template <class Body>
  HWY_INLINE void for_each(int64_t stride, Body body) {
    KEEL_UNROLL
    for (int row = 0; row < kPackedRows; ++row) {
      body(at[row][0], row * stride);
      body(at[row][1], row * stride + kLanes);
    }
  }

  HWY_INLINE void store(float* to, int64_t stride) {
    for_each(stride, [&](V& sum, int64_t offset) HWY_ATTR { hn::StoreU(sum, kF, to + offset); });
  }
};
