// What attention's two products share: the shapes of their blocks of sums, and how they read a key.

#undef KEEL_UNROLL
#define KEEL_UNROLL _Pragma("GCC unroll 32")

// The shapes follow from the count of vector registers. None of them changes a bit of the result.
constexpr int kRegisters = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3 ? 32 : 16;
// A packed block is a strip of kPackedRows queries by a panel of this many vectors.
constexpr int kPackedVectors = kRegisters / 8;
constexpr int64_t kPanelWidth = kPackedVectors * kLanes;
// A plain block has at most this many queries. A group of heads that fits in one reads and widens each key once.
constexpr int kPlainRows = kRegisters / 4;
constexpr int kExponentialBatch = kRegisters / 4;  // In vectors.

// In steps, each of which is a vector of a key or value times a block's queries.
constexpr int64_t kStepsPerExponential = 2;

StepCounts count_steps(int64_t rows, int64_t keys, int64_t key_width, int64_t value_width, bool packed) {
  const int64_t passes = packed ? rows / kPackedRows : divide_up(rows, kPlainRows);
  const int64_t vectors = divide_up(keys, kLanes);
  return {.scores = passes * vectors * key_width,
          .rest = passes * keys * (value_width / kLanes) + rows * vectors * kStepsPerExponential};
}

// Calls `body(first row, rows)` for plain blocks of even sizes, since a small one cannot keep the multipliers busy.
template <class Body>
HWY_INLINE void for_each_plain_block(int64_t rows, Body body) {
  for (int64_t row = 0, count = 0; row < rows; row += count) {
    const int64_t left = rows - row;
    count = left <= kPlainRows ? left : std::min<int64_t>((left + 1) / 2, kPlainRows);
    body(row, count);
  }
}

// The array of `form(count)` for each count from 1 to kMost, where `count()` is a constant.
template <int kMost, class Form>
constexpr auto forms_up_to(Form form) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{form(std::integral_constant<int, kIndex + 1>())...};
  }(std::make_integer_sequence<int, kMost>());
}

void list(const std::byte* head, int64_t outer_stride, int64_t stride, std::span<const KeyRun> runs,
          const std::byte** to) {
  const hn::ScalableTag<intptr_t> addresses;
  constexpr int64_t kAtOnce = hn::MaxLanes(addresses);
  static_assert(kAtOnce <= kListSlack);
  auto offsets = hn::Zero(addresses);
  KEEL_UNROLL
  for (int64_t bit = 1; bit < kAtOnce; bit *= 2) {
    const auto has_bit = hn::TestBit(hn::Iota(addresses, 0), hn::Set(addresses, bit));
    offsets += hn::IfThenElseZero(has_bit, hn::Set(addresses, bit * stride));
  }
  const auto step = hn::Set(addresses, kAtOnce * stride);
  for (const KeyRun run : runs) {
    const std::byte* const first = head + run.outer * outer_stride + run.position * stride;
    auto next = hn::Set(addresses, reinterpret_cast<intptr_t>(first)) + offsets;
    for (int64_t done = 0; done < run.count; done += kAtOnce, next += step) std::memcpy(to + done, &next, sizeof next);
    to += run.count;
  }
}

template <keel_dtype kDtype>
HWY_INLINE V load_channels(const std::byte* row, int64_t channel) {
  if constexpr (kDtype == KEEL_I8) {
    const hn::Rebind<int8_t, Floats> codes;
    return hn::ConvertTo(kF, hn::PromoteTo(kI, hn::LoadU(codes, reinterpret_cast<const int8_t*>(row + channel))));
  } else {
    return load_as<kDtype>(row + (kDtype == KEEL_F32 ? 4 : 2) * channel);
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

template <int kRows, int kVectors>
struct Sums {
  V at[kRows][kVectors];

  HWY_INLINE Sums() {
    for_each(0, [](V& sum, int64_t /*offset*/) HWY_ATTR { sum = hn::Zero(kF); });
  }

  // Adds a column times a row. The column's factors are `stride` apart, and `vector(i)` loads part of the row.
  template <class Vector>
  HWY_INLINE void add_term(const float* factors, int64_t stride, Vector vector) {
    // Whichever is shorter stays in registers.
    if constexpr (kRows < kVectors) {
      Factor held[kRows];
      KEEL_UNROLL
      for (int row = 0; row < kRows; ++row) held[row] = factor_of(factors[row * stride]);
      KEEL_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const V term = vector(i);
        KEEL_UNROLL
        for (int row = 0; row < kRows; ++row) at[row][i] = add_times(at[row][i], held[row], term);
      }
    } else {
      V held[kVectors];
      KEEL_UNROLL
      for (int i = 0; i < kVectors; ++i) held[i] = vector(i);
      KEEL_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Factor factor = factor_of(factors[row * stride]);
        KEEL_UNROLL
        for (int i = 0; i < kVectors; ++i) at[row][i] = add_times(at[row][i], factor, held[i]);
      }
    }
  }

  HWY_INLINE void add_panel_row(const float* factors, int64_t stride, const float* panel_row) {
    add_term(factors, stride, [&](int i) HWY_ATTR { return load(panel_row + i * kLanes); });
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    // Left to itself, GCC interleaves the terms of an unrolled loop, and runs out of registers.
    for_each(0, [](V& sum, int64_t /*offset*/) HWY_ATTR { asm volatile("" : "+v"(sum.raw)); });
#endif
  }

  // Calls `body(sum, its offset)` for a block in memory whose rows are `stride` apart.
  template <class Body>
  HWY_INLINE void for_each(int64_t stride, Body body) {
    KEEL_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      body(at[i / kVectors][i % kVectors], i / kVectors * stride + i % kVectors * kLanes);
    }
  }

  HWY_INLINE void store(float* to, int64_t stride) {
    for_each(stride, [&](V& sum, int64_t offset) HWY_ATTR { hn::StoreU(sum, kF, to + offset); });
  }
};
