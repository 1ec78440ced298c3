// Sums of values times weights. In either form, a channel's sum takes the keys in order.

template <keel_dtype kDtype, int kRows, int kVectors>
HWY_INLINE V weigh_block(const float* weights, const KeyRows& values, KeyRange range, int64_t channel,
                         Partials partials, Lookahead& ahead) {
  constexpr int64_t kBlocksAtOnce = 1;
  V sums[kRows][kVectors];
  KEEL_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kF);
  const std::byte* const* const rows = values.at;
  for (int64_t key = range.first; key < range.end;) {
    ahead.fetch(kBlocksAtOnce);
    for (const int64_t end = std::min(key + kBlocksAtOnce * kPlainKeys, range.end); key < end; ++key) {
      V weight[kRows];
      KEEL_UNROLL
      for (int row = 0; row < kRows; ++row) weight[row] = splat(weights[row * kStretch + key]);
      KEEL_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const V channels = load_channels<kDtype>(rows[key], channel + i * kLanes);
        KEEL_UNROLL
        for (int row = 0; row < kRows; ++row) sums[row][i] = hn::MulAdd(weight[row], channels, sums[row][i]);
      }
    }
  }
  V all = hn::Zero(kF);
  KEEL_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    const V sum = sums[i / kVectors][i % kVectors];
    hn::StoreU(sum, kF, partials.row(i / kVectors) + channel + i % kVectors * kLanes);
    all = all + sum;
  }
  return all;
}

HWY_INLINE bool any_nan(V vector) { return !hn::AllFalse(kF, hn::IsNaN(vector)); }

template <keel_dtype kDtype, int kRows>
HWY_NOINLINE bool weigh_rows(const float* weights, const KeyRows& values, KeyRange range, Partials partials,
                             Lookahead& ahead) {
  V all = hn::Zero(kF);
  int64_t channel = 0;
  for (; channel + kPlainVectors * kLanes <= values.width; channel += kPlainVectors * kLanes) {
    all = all + weigh_block<kDtype, kRows, kPlainVectors>(weights, values, range, channel, partials, ahead);
  }
  for (; channel < values.width; channel += kLanes) {
    all = all + weigh_block<kDtype, kRows, 1>(weights, values, range, channel, partials, ahead);
  }
  for (int row = 0; row < kRows && channel < partials.width; ++row) {
    hn::StoreU(hn::Zero(kF), kF, partials.row(row) + channel);
  }
  return any_nan(all);
}

bool weigh(const float* weights, int64_t rows, const KeyRows& values, KeyRange range, Partials partials,
           Lookahead& ahead) {
  const auto forms = with_key_type(values.dtype, [](auto type) {
    return std::array{weigh_rows<type(), 1>, weigh_rows<type(), 2>, weigh_rows<type(), 3>};
  });
  bool nan = false;
  for (int64_t row = 0, count = 0; row < rows; row += count) {
    count = plain_rows(rows - row);
    nan |= forms[count - 1](weights + row * kStretch, values, range, partials.from(row), ahead);
  }
  return nan;
}

// A panel has a row of channels for each key. The spare row keeps panels out of each other's sets in the cache.
constexpr int64_t kValuePanelFloats = (kStretch + 1) * kPanel;

template <keel_dtype kDtype>
void pack_values_as(const KeyRows& values, KeyRange range, float* panels) {
  const int64_t width = values.width;
  for (int64_t key = range.first; key < range.end; ++key) {
    const std::byte* const row = values.at[key];
    float* to = panels + key * kPanel;
    for (int64_t channel = 0; channel < width; channel += kPanel, to += kValuePanelFloats) {
      hn::StoreU(load_channels<kDtype>(row, channel), kF, to);
      hn::StoreU(channel + kLanes < width ? load_channels<kDtype>(row, channel + kLanes) : splat(0), kF, to + kLanes);
    }
  }
}

void pack_values(const KeyRows& values, KeyRange range, float* panels) {
  with_key_type(values.dtype, [](auto type) { return pack_values_as<type()>; })(values, range, panels);
}

bool weigh_packed(const float* weights, int64_t rows, const float* panels, KeyRange range, Partials partials,
                  Lookahead& ahead) {
  bool nan = false;
  for (int64_t channel = 0; channel < partials.width; channel += kPanel, panels += kValuePanelFloats) {
    for (int64_t row = 0; row < rows; row += kPackedRows) {
      const float* const strip = weights + row * kStretch;
      PackedSums sums;
      sums.for_each(0, [](V& sum, int64_t /*offset*/) HWY_ATTR { sum = hn::Zero(kF); });
      int64_t key = range.first;
      for (; key + kPanel <= range.end; key += kPanel) {
        ahead.fetch();
        KEEL_UNROLL
        for (int i = 0; i < kPanel; ++i) sums.add_term(strip + key + i, kStretch, panels + (key + i) * kPanel);
      }
      for (; key < range.end; ++key) sums.add_term(strip + key, kStretch, panels + key * kPanel);
      sums.store(partials.row(row) + channel, partials.stride);
      V all = hn::Zero(kF);
      sums.for_each(0, [&](V& sum, int64_t /*offset*/) HWY_ATTR { all = all + sum; });
      nan |= any_nan(all);
    }
  }
  return nan;
}

// `kVectors` of one row. With none, it is the channels after the last whole vector.
template <keel_dtype kDtype, int kVectors>
HWY_INLINE void mix_vectors(const Mixture& mixture, int64_t row, int64_t channel) {
  constexpr int kSums = std::max(kVectors, 1);
  const Piece<(kVectors > 0)> piece{channel, mixture.width - channel};
  float* const y = mixture.y + row * mixture.y_stride;
  V sums[kSums];
  KEEL_UNROLL
  for (int i = 0; i < kSums; ++i) sums[i] = mixture.accumulate ? piece.get(y + i * kLanes) : hn::Zero(kF);
  for (const Mixture::Part& part : mixture.parts) {
    if (part.lse[row] == -kInfinity) continue;
    const std::byte* from = part.rows + row * mixture.part_stride + channel * dtype_size(kDtype);
    [[maybe_unused]] std::byte last[sizeof(V)] = {};
    if constexpr (kVectors == 0) {
      from = static_cast<std::byte*>(std::memcpy(last, from, piece.count * dtype_size(kDtype)));
    }
    const V weight = splat(part.weights[row]);
    KEEL_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = hn::MulAdd(weight, load_channels<kDtype>(from, i * kLanes), sums[i]);
  }
  KEEL_UNROLL
  for (int i = 0; i < kSums; ++i) piece.put(sums[i], y + i * kLanes);
}

template <keel_dtype kDtype>
void mix_as(const Mixture mixture) {  // A copy, which no store can alias.
  for (int64_t row = 0; row < mixture.rows; ++row) {
    int64_t channel = 0;
    for (; channel + 8 * kLanes <= mixture.width; channel += 8 * kLanes) mix_vectors<kDtype, 8>(mixture, row, channel);
    for (; channel + kLanes <= mixture.width; channel += kLanes) mix_vectors<kDtype, 1>(mixture, row, channel);
    if (kLanes > 1 && channel < mixture.width) mix_vectors<kDtype, 0>(mixture, row, channel);
  }
}

void mix(const Mixture& mixture) {
  with_key_type(mixture.dtype, [](auto type) { return mix_as<type()>; })(mixture);
}
