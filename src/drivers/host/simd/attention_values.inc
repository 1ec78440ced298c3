// Sums of values times weights. In either form, a channel's sum takes the keys in order.

// Every row takes in every key, so a value that is not finite shows in the first row, even at a weight of 0.
bool is_spoilt(Partials partials) {
  V zeros = splat(0);
  for (int64_t channel = 0; channel < partials.width; channel += kLanes) {
    zeros = hn::MulAdd(load(partials.first + channel), splat(0), zeros);
  }
  return !hn::AllFalse(kF, hn::IsNaN(zeros));
}

template <keel_dtype kDtype, int kRows, int kVectors>
HWY_INLINE void weigh_block(const float* weights, const KeyRows& values, KeyRange range, int64_t channel,
                            Partials partials, Lookahead& ahead) {
  constexpr int64_t kKeysPerFetch = kVectors == 1 ? 1 : 16 / kVectors;
  const std::byte* const* const rows = values.at;
  Sums<kRows, kVectors> sums;
  for (int64_t key = range.first; key < range.end;) {
    ahead.fetch(kKeysPerFetch * kVectors);
    const int64_t end = std::min(key + kKeysPerFetch, range.end);
    do {
      const std::byte* const row = rows[key];
      sums.add_term(weights + key, kStretch,
                    [&](int i) HWY_ATTR { return load_channels<kDtype>(row, channel + i * kLanes); });
    } while (++key < end);
  }
  sums.store(partials.first + channel, partials.stride);
}

template <keel_dtype kDtype, int kRows>
void weigh_rows(const float* weights, const KeyRows& values, KeyRange range, Partials partials, Lookahead& ahead) {
  constexpr int kVectors = 5 * kRows < kRegisters ? 4 : 2;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= partials.width; channel += kVectors * kLanes) {
    weigh_block<kDtype, kRows, kVectors>(weights, values, range, channel, partials, ahead);
  }
  for (; channel < partials.width; channel += kLanes) {
    weigh_block<kDtype, kRows, 1>(weights, values, range, channel, partials, ahead);
  }
}

bool weigh(const float* weights, int64_t rows, const KeyRows& values, KeyRange range, Partials partials,
           Lookahead& ahead) {
  const auto* const forms = with_key_type(values.dtype, []<class Type>(Type) {
    static constexpr auto kForms = forms_up_to<kPlainRows>([](auto count) { return weigh_rows<Type::value, count()>; });
    return kForms.data();
  });
  for_each_plain_block(rows, [&](int64_t row, int64_t count) {
    forms[count - 1](weights + row * kStretch, values, range, partials.from(row), ahead);
  });
  return is_spoilt(partials);
}

// A panel has a row of channels for each key, and the last may be narrower. A spare row keeps panels out of each
// other's sets in the cache.
constexpr int64_t kValuePanelFloats = (kStretch + 1) * kPanelWidth;

template <keel_dtype kDtype>
void pack_values_as(const KeyRows& values, KeyRange range, float* panels) {
  const int64_t width = values.width;
  for (int64_t key = range.first; key < range.end; ++key) {
    const std::byte* const row = values.at[key];
    float* panel = panels;
    int64_t first = 0;
    for (; first + kPanelWidth <= width; first += kPanelWidth, panel += kValuePanelFloats) {
      KEEL_UNROLL
      for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
        hn::StoreU(load_channels<kDtype>(row, first + i), kF, panel + key * kPanelWidth + i);
      }
    }
    for (int64_t i = 0; i < width - first; i += kLanes) {
      hn::StoreU(load_channels<kDtype>(row, first + i), kF, panel + key * (width - first) + i);
    }
  }
}

void pack_values(const KeyRows& values, KeyRange range, float* panels) {
  with_key_type(values.dtype, [](auto type) { return pack_values_as<type()>; })(values, range, panels);
}

template <int kVectors>
void weigh_strips(const float* weights, int64_t rows, const float* panel, KeyRange range, float* to, int64_t stride,
                  Lookahead& ahead) {
  constexpr int64_t kKeysPerFetch = 32;
  for (int64_t row = 0; row < rows; row += kPackedRows, weights += kPackedRows * kStretch) {
    Sums<kPackedRows, kVectors> sums;
    for (int64_t key = range.first; key < range.end;) {
      const int64_t end = std::min(key + kKeysPerFetch, range.end);
      ahead.fetch((end - key) * kVectors);
#pragma GCC unroll 2
      for (; key < end; ++key) sums.add_panel_row(weights + key, kStretch, panel + key * kVectors * kLanes);
    }
    sums.store(to + row * stride, stride);
  }
}

bool weigh_packed(const float* weights, int64_t rows, const float* panels, KeyRange range, Partials partials,
                  Lookahead& ahead) {
  static constexpr auto kForms = forms_up_to<kPackedVectors>([](auto count) { return weigh_strips<count()>; });
  for (int64_t channel = 0; channel < partials.width; channel += kPanelWidth, panels += kValuePanelFloats) {
    const int64_t vectors = std::min(partials.width - channel, kPanelWidth) / kLanes;
    kForms[vectors - 1](weights, rows, panels, range, partials.first + channel, partials.stride, ahead);
  }
  return is_spoilt(partials);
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
