// Dot products of queries and keys.
//
// The order of the sum is the one that suits a key as it is stored. Each lane sums a strand, which is every kLanes-th
// channel, and a balanced tree then adds the strands. The packed form has a key in each lane instead, and takes the
// strands one after another through the same tree.

// The place of a strand among the tree's leaves, and also the reverse. Each pair of bits is swapped.
constexpr int64_t leaf_of(int64_t strand) {
  const auto swapped = [](int64_t pair) { return (pair >> 1) | ((pair & 1) << 1); };
  return swapped(strand & 3) | ((kLanes == 16 ? swapped(strand >> 2) : strand >> 2) << 2);
}
constexpr int kTreeLevels = std::countr_zero(uint64_t{kLanes});

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void store_scores(const V (&strands)[kPlainKeys], float* to) {
  for (int key = 0; key < kPlainKeys; ++key) to[key] = hn::GetLane(strands[key]);
}

HWY_INLINE void store_by_strand(const V (&keys)[kPlainKeys], float* to, int64_t /*strand_floats*/) {
  store_scores(keys, to);
}
#else
// Calls `body(the vector's 128-bit block, its index)` for each.
template <class Tag, class Body>
HWY_INLINE void for_each_quad(Tag /*tag*/, hn::Vec<Tag> vector, int first, Body body) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    body(vector, first);
  } else {
    const hn::Half<Tag> half;
    for_each_quad(half, hn::LowerHalf(half, vector), first, body);
    for_each_quad(half, hn::UpperHalf(half, vector), first + hn::MaxLanes(half) / 4, body);
  }
}

template <class Tag>
HWY_INLINE void store_sum_of_quads(Tag tag, hn::Vec<Tag> vector, float* to) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(vector, tag, to);
  } else {
    const hn::Half<Tag> half;
    store_sum_of_quads(half, hn::LowerHalf(half, vector) + hn::UpperHalf(half, vector), to);
  }
}

HWY_INLINE V fold(V a, V b) { return hn::InterleaveLower(kF, a, b) + hn::InterleaveUpper(kF, a, b); }

HWY_INLINE void store_scores(const V (&strands)[kPlainKeys], float* to) {
  store_sum_of_quads(kF, fold(fold(strands[0], strands[2]), fold(strands[1], strands[3])), to);
}

// Transposes: each lane of the four keys goes to its strand's part of a panel.
HWY_INLINE void store_by_strand(const V (&keys)[kPlainKeys], float* to, int64_t strand_floats) {
  const V even_low = hn::InterleaveLower(kF, keys[0], keys[2]);
  const V even_high = hn::InterleaveUpper(kF, keys[0], keys[2]);
  const V odd_low = hn::InterleaveLower(kF, keys[1], keys[3]);
  const V odd_high = hn::InterleaveUpper(kF, keys[1], keys[3]);
  const V lanes[] = {hn::InterleaveLower(kF, even_low, odd_low), hn::InterleaveUpper(kF, even_low, odd_low),
                     hn::InterleaveLower(kF, even_high, odd_high), hn::InterleaveUpper(kF, even_high, odd_high)};
  KEEL_UNROLL
  for (int lane = 0; lane < 4; ++lane) {
    for_each_quad(kF, lanes[lane], 0, [&](auto quad, int index) HWY_ATTR {
      hn::StoreU(quad, hn::Full128<float>(), to + leaf_of(4 * index + lane) * strand_floats);
    });
  }
}
#endif

template <keel_dtype kDtype, int kRows>
HWY_NOINLINE void score_rows(const float* queries, const KeyRows& keys, KeyRange range, float* scores,
                             Lookahead& ahead) {
  const int64_t width = keys.width;
  const int64_t passes = divide_up(width, kPlainVectors * kLanes);
  for (int64_t first = range.first; first < range.end; first += kPlainKeys) {
    ahead.fetch(passes);
    const std::byte* const* const rows = keys.at + first;
    V sums[kRows][kPlainKeys];
    const auto add_term = [&](int64_t channel, auto is_first) HWY_ATTR {
      V query[kRows];
      KEEL_UNROLL
      for (int row = 0; row < kRows; ++row) query[row] = load(queries + row * width + channel);
      KEEL_UNROLL
      for (int key = 0; key < kPlainKeys; ++key) {
        const V channels = load_channels<kDtype>(rows[key], channel);
        KEEL_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row][key] = is_first ? query[row] * channels : hn::MulAdd(query[row], channels, sums[row][key]);
        }
      }
    };
    add_term(0, std::true_type());
    for (int64_t channel = kLanes; channel < width; channel += kLanes) add_term(channel, std::false_type());
    KEEL_UNROLL
    for (int row = 0; row < kRows; ++row) store_scores(sums[row], scores + row * kStretch + first);
  }
}

void score(const float* queries, int64_t rows, const KeyRows& keys, KeyRange range, float* scores, Lookahead& ahead) {
  const auto forms = with_key_type(keys.dtype, [](auto type) {
    return std::array{score_rows<type(), 1>, score_rows<type(), 2>, score_rows<type(), 3>};
  });
  for (int64_t row = 0, count = 0; row < rows; row += count) {
    count = plain_rows(rows - row);
    forms[count - 1](queries + row * keys.width, keys, range, scores + row * kStretch, ahead);
  }
}

// A panel has a row of keys for each channel, in the order in which score_strip() reads them.
template <keel_dtype kDtype>
void pack_keys_as(const KeyRows& keys, KeyRange range, float* panels) {
  const int64_t width = keys.width;
  for (int64_t first = range.first; first < range.end; first += kPlainKeys) {
    const std::byte* rows[kPlainKeys];
    std::copy_n(keys.at + first, kPlainKeys, rows);
    float* to = panels + first / kPanel * kPanel * width + first % kPanel;
    for (int64_t channel = 0; channel < width; channel += kLanes, to += kPanel) {
      V channels[kPlainKeys];
      KEEL_UNROLL
      for (int key = 0; key < kPlainKeys; ++key) channels[key] = load_channels<kDtype>(rows[key], channel);
      store_by_strand(channels, to, width / kLanes * kPanel);
    }
  }
}

void pack_keys(const KeyRows& keys, KeyRange range, float* panels) {
  with_key_type(keys.dtype, [](auto type) { return pack_keys_as<type()>; })(keys, range, panels);
}

// `kTerms` is the length of a strand, or 0 for any. Strands are short, so a loop over one costs much.
template <int kTerms>
HWY_NOINLINE void score_strip(const float* queries, const float* panel, int64_t any_width, float* scores) {
  static constexpr auto kStrands = [] {
    std::array<uint8_t, kLanes> strands{};
    for (int leaf = 0; leaf < kLanes; ++leaf) strands[leaf] = leaf_of(leaf);
    return strands;
  }();
  const int64_t width = kTerms > 0 ? kTerms * kLanes : any_width;
  HWY_ALIGN float waiting[kTreeLevels + 1][kPackedRows * kPanel];  // Left subtrees, by height.
#pragma GCC unroll 1
  for (int leaf = 0; leaf < kLanes; ++leaf, panel += width / kLanes * kPanel) {
    const float* const query = queries + kStrands[leaf];
    PackedSums sums;
    sums.add_term<true>(query, width, panel);
    if constexpr (kTerms > 0) {
      KEEL_UNROLL
      for (int term = 1; term < kTerms; ++term) sums.add_term(query + term * kLanes, width, panel + term * kPanel);
    } else {
      for (int64_t at = kLanes; at < width; at += kLanes) sums.add_term(query + at, width, panel + 2 * at);
    }
    auto* subtree = waiting;
    for (int path = leaf; path % 2 == 1; path /= 2, ++subtree) {
      sums.for_each(kPanel, [&](V& sum, int64_t offset) HWY_ATTR { sum = sum + load(*subtree + offset); });
    }
    leaf == kLanes - 1 ? sums.store(scores, kStretch) : sums.store(*subtree, kPanel);
  }
}

void score_packed(const float* queries, int64_t rows, const float* panels, int64_t width, KeyRange range, float* scores,
                  Lookahead& ahead) {
  auto* form = score_strip<0>;
  if constexpr (kLanes >= 8) {
    if (width == 32) form = score_strip<32 / kLanes>;
    if (width == 64) form = score_strip<64 / kLanes>;
    if (width == 128) form = score_strip<128 / kLanes>;
  }
  for (int64_t first = range.first; first < range.end; first += kPanel) {
    for (int64_t row = 0; row < rows; row += kPackedRows) {
      ahead.fetch();
      form(queries + row * width, panels + first * width, width, scores + row * kStretch + first);
    }
  }
}
