// Dot products of queries and keys.
//
// A score sums four strands, each of every fourth channel, and then adds them in order. The packed form has a key in
// each lane, and takes the strands one after another. The plain form has a key in each quad, or 128 bits, and a strand
// in each of its lanes. So it moves only whole quads of a key, and only once for all the queries of a block.

constexpr int kStrands = std::min<int>(kLanes, 4);
constexpr int kQuads = kLanes / kStrands;

// A group of queries has the first vector of each of its rows, then the second, and so on, so no stride is a variable.
constexpr int64_t kQueryVectorStride = kGroupRows * kLanes;

void place_queries(const float* const* queries, const float* scales, int64_t rows, int64_t size, float* group) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* const query = queries[row];
    const V scale = splat(scales[row]);
    float* to = group + row * kLanes;
    if (size == 0) hn::StoreU(splat(0), kF, to);  // Even a query of no channels has a vector.
    for_each_piece(size, [&](auto at) HWY_ATTR {
      hn::StoreU(at.get(query) * scale, kF, to);
      to += kQueryVectorStride;
    });
  }
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE V load_in_each_quad(const float* from) { return load(from); }
#else
HWY_INLINE V load_in_each_quad(const float* from) { return hn::LoadDup128(kF, from); }
#endif

// Reads a vector of channels from every kStrands-th key. `quads[i]` gets the i-th quad of each.
template <keel_dtype kDtype>
HWY_INLINE void load_quads(const std::byte* const* rows, int64_t channel, V (&quads)[kQuads]) {
  const auto key = [&](int index) HWY_ATTR { return load_channels<kDtype>(rows[index * kStrands], channel); };
#if HWY_TARGET == HWY_AVX3
  const V keys[] = {key(0), key(1), key(2), key(3)};
  const V low[] = {hn::ConcatLowerLower(kF, keys[1], keys[0]), hn::ConcatLowerLower(kF, keys[3], keys[2])};
  const V high[] = {hn::ConcatUpperUpper(kF, keys[1], keys[0]), hn::ConcatUpperUpper(kF, keys[3], keys[2])};
  // Highway 1.0 cannot concatenate the even or odd blocks.
  quads[0] = V{_mm512_shuffle_f32x4(low[0].raw, low[1].raw, _MM_SHUFFLE(2, 0, 2, 0))};
  quads[1] = V{_mm512_shuffle_f32x4(low[0].raw, low[1].raw, _MM_SHUFFLE(3, 1, 3, 1))};
  quads[2] = V{_mm512_shuffle_f32x4(high[0].raw, high[1].raw, _MM_SHUFFLE(2, 0, 2, 0))};
  quads[3] = V{_mm512_shuffle_f32x4(high[0].raw, high[1].raw, _MM_SHUFFLE(3, 1, 3, 1))};
#elif HWY_TARGET == HWY_AVX2
  const V keys[] = {key(0), key(1)};
  quads[0] = hn::ConcatLowerLower(kF, keys[1], keys[0]);
  quads[1] = hn::ConcatUpperUpper(kF, keys[1], keys[0]);
#else
  quads[0] = key(0);
#endif
}

// The strands of kAtOnce vectors of keys, the first of which starts at `rows`.
template <keel_dtype kDtype, int kRows, int kAtOnce>
HWY_INLINE Sums<kRows, kAtOnce> sum_strands(const float* queries, const std::byte* const* rows, int64_t width,
                                            Lookahead& ahead) {
  Sums<kRows, kAtOnce> sums;
  for (int64_t channel = 0; channel < width; channel += kLanes, queries += kQueryVectorStride) {
    ahead.fetch(int64_t{kAtOnce} * kQuads);
    V quads[kAtOnce][kQuads];
    KEEL_UNROLL
    for (int i = 0; i < kAtOnce; ++i) load_quads<kDtype>(rows + i, channel, quads[i]);
    KEEL_UNROLL
    for (int term = 0; term < kQuads * kRows; ++term) {
      const int quad = term / kRows;
      const int row = term % kRows;
      const V query = load_in_each_quad(queries + row * kLanes + quad * kStrands);
      KEEL_UNROLL
      for (int i = 0; i < kAtOnce; ++i) sums.at[row][i] = hn::MulAdd(query, quads[i][quad], sums.at[row][i]);
    }
  }
  return sums;
}

// The strands of kLanes keys for one query. Those of key 4i + j are in quad i of vector j.
using KeyStrands = V[kStrands];

HWY_NOINLINE void add_strands(const KeyStrands* rows, int64_t count, float* scores) {
  for (int64_t row = 0; row < count; ++row) {
    V strands[kStrands];
    KEEL_UNROLL
    for (int i = 0; i < kStrands; ++i) strands[i] = rows[row][i];
    transpose_fours(strands);
    KEEL_UNROLL
    for (int i = 1; i < kStrands; ++i) strands[0] = strands[0] + strands[i];
    hn::StoreU(strands[0], kF, scores + row * kStretch);
  }
}

template <keel_dtype kDtype, int kRows>
void score_rows(const float* queries, const KeyRows& keys, KeyRange range, float* scores, Lookahead& ahead) {
  constexpr int kAtOnce = std::min(kQuads < 4 && 4 * (kRows + kQuads) < kRegisters ? 4 : 2, kStrands);
  const int64_t width = keys.width;
  for (int64_t first = range.first; first < range.end; first += kLanes) {
    KeyStrands strands[kRows];
#pragma GCC unroll 1
    for (int part = 0; part < kStrands; part += kAtOnce) {
      sum_strands<kDtype, kRows, kAtOnce>(queries, keys.at + first + part, width, ahead)
          .store(reinterpret_cast<float*>(&strands[0][part]), kStrands * kLanes);
    }
    add_strands(strands, kRows, scores + first);
  }
}

void score(const float* queries, int64_t rows, const KeyRows& keys, KeyRange range, float* scores, Lookahead& ahead) {
  const auto* const forms = with_key_type(keys.dtype, []<class Type>(Type) {
    static constexpr auto kForms = forms_up_to<kPlainRows>([](auto count) { return score_rows<Type::value, count()>; });
    return kForms.data();
  });
  for_each_plain_block(rows, [&](int64_t row, int64_t count) {
    forms[count - 1](queries + row * kLanes, keys, range, scores + row * kStretch, ahead);
  });
}

// A panel has a row of keys for each channel, strand after strand. This is where a key's column starts.
constexpr int64_t key_column(int64_t key, int64_t width) {
  return (key & -kPanelWidth) * width + (key & (kPanelWidth - 1));
}

template <keel_dtype kDtype>
void pack_keys_as(const KeyRows& keys, KeyRange range, float* panels) {
  const int64_t width = keys.width;
  const int64_t strand_floats = width / kStrands * kPanelWidth;
  for (int64_t first = range.first; first < range.end; first += kLanes) {
    float* to = panels + key_column(first, width);
    for (int64_t channel = 0; channel < width; channel += kLanes) {
      V quads[kStrands][kQuads];
      KEEL_UNROLL
      for (int i = 0; i < kStrands; ++i) load_quads<kDtype>(keys.at + first + i, channel, quads[i]);
      KEEL_UNROLL
      for (int quad = 0; quad < kQuads; ++quad, to += kPanelWidth) {
        V strands[kStrands];
        KEEL_UNROLL
        for (int i = 0; i < kStrands; ++i) strands[i] = quads[i][quad];
        transpose_fours(strands);
        KEEL_UNROLL
        for (int i = 0; i < kStrands; ++i) hn::StoreU(strands[i], kF, to + i * strand_floats);
      }
    }
  }
}

void pack_keys(const KeyRows& keys, KeyRange range, float* panels) {
  with_key_type(keys.dtype, [](auto type) { return pack_keys_as<type()>; })(keys, range, panels);
}

template <int kVectors>
void score_strips(const float* queries, int64_t rows, const float* panel, int64_t width, float* scores,
                  Lookahead& ahead) {
  for (int64_t row = 0; row < rows; row += kPackedRows, scores += kPackedRows * kStretch) {
    const float* panel_row = panel;
#pragma GCC unroll 1
    for (int strand = 0; strand < kStrands; ++strand) {
      ahead.fetch(kVectors * width / kStrands);
      Sums<kPackedRows, kVectors> sums;
      const float* query = queries + row * kLanes + strand;
      int64_t channel = 0;
      do {
        KEEL_UNROLL
        for (int quad = 0; quad < kQuads; ++quad, panel_row += kPanelWidth) {
          sums.add_panel_row(query + quad * kStrands, kLanes, panel_row);
        }
        query += kQueryVectorStride;
      } while ((channel += kLanes) < width);
      if (strand > 0) {
        sums.for_each(kStretch, [&](V& sum, int64_t offset) HWY_ATTR { sum = load(scores + offset) + sum; });
      }
      sums.store(scores, kStretch);
    }
  }
}

void score_packed(const float* queries, int64_t rows, const float* panels, int64_t width, KeyRange range, float* scores,
                  Lookahead& ahead) {
  static constexpr auto kForms = forms_up_to<kPackedVectors>([](auto count) { return score_strips<count()>; });
  for (int64_t first = range.first, end = 0; first < range.end; first = end) {
    end = std::min((first & -kPanelWidth) + kPanelWidth, range.end);
    kForms[(end - first) / kLanes - 1](queries, rows, panels + key_column(first, width), width, scores + first, ahead);
  }
}
