// From scores to weights, and from partial results to whole ones.

template <class Function>
HWY_INLINE void change_each(float* scores, int64_t count, Function function) {
  for_each_piece(count, [&](auto at) HWY_ATTR { at.put(function(at.get(scores), at), scores); });
}

void apply_mask(const std::byte* mask, keel_dtype dtype, float* scores, int64_t count) {
  if (dtype == KEEL_BOOL) {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      const auto hidden = load_channels<KEEL_I8>(mask, i) == splat(0);
      hn::StoreU(hn::IfThenElse(hidden, splat(-kInfinity), load(scores + i)), kF, scores + i);
    }
    for (; i < count; ++i) scores[i] = mask[i] == std::byte{0} ? -kInfinity : scores[i];
    return;
  }
  HWY_ALIGN float added[kStretch];
  widen(dtype, mask, added, count);
  change_each(scores, count, [&](V score, auto at) HWY_ATTR {
    const V term = at.get(added);
    return hn::IfThenElse(term == splat(-kInfinity), term, score + term);  // It hides even a score that is NaN.
  });
}

void change(const ScoreChanges& changes, KeyRange range, float* scores) {
  // What lies beside the range is hidden later, so whole vectors may be changed.
  const auto change_vectors = [&](auto function) HWY_ATTR {
    for (int64_t key = range.first / kLanes * kLanes; key < range.end; key += kLanes) {
      hn::StoreU(function(load(scores + key), key), kF, scores + key);
    }
  };
  if (changes.offset != 0) change_vectors([&](V score, int64_t) HWY_ATTR { return score + splat(changes.offset); });
  if (const V cap = splat(changes.softcap); changes.softcap > 0) {
    change_vectors([&](V score, int64_t) HWY_ATTR { return cap * tanh_of(score / cap); });
  }
  if (changes.least > -kInfinity || changes.greatest < kInfinity) {
    change_vectors([&](V score, int64_t) HWY_ATTR {
      const V least = splat(changes.least);
      const V greatest = splat(changes.greatest);
      return hn::IfThenElse(score < least, least, hn::IfThenElse(score > greatest, greatest, score));
    });
  }
  if (changes.slope != 0) {
    const V back = splat(changes.position) - hn::Iota(kF, 0);
    change_vectors([&](V score, int64_t key) HWY_ATTR {
      const V distance = hn::Abs(back - splat(static_cast<float>(key)));
      return hn::NegMulAdd(splat(changes.slope), changes.sqrt_distance ? hn::Sqrt(distance) : distance, score);
    });
  }
  if (changes.mask) apply_mask(changes.mask, changes.mask_dtype, scores + range.first, range.end - range.first);
}

HWY_INLINE void hide_unseen(float* scores, KeyRange seen, KeyRange range) {
  const auto hide = [&](int64_t first, int64_t end) HWY_ATTR {
    for (int64_t key = first / kLanes * kLanes; key < end; key += kLanes) {
      const Bits keys = hn::Iota(kI, 0) + bits(key);
      const auto kept = hn::AndNot(keys < bits(seen.first), keys < bits(seen.end));
      hn::StoreU(hn::IfThenElse(hn::RebindMask(kF, kept), load(scores + key), splat(-kInfinity)), kF, scores + key);
    }
  };
  hide(range.first, std::min(seen.first, range.end));
  hide(std::max(seen.end, range.first), range.end);
}

// A NaN score makes its whole row NaN through its weight, so it does not matter what Max makes of it.
HWY_INLINE V largest_of(const float* scores, KeyRange range) {
  if (range.count() == kStretch) {
    V largest[4];
    KEEL_UNROLL
    for (int i = 0; i < 4; ++i) largest[i] = load(scores + i * kLanes);
    KEEL_UNROLL
    for (int i = 4; i < kStretch / kLanes; ++i) largest[i % 4] = hn::Max(largest[i % 4], load(scores + i * kLanes));
    return hn::MaxOfLanes(kF, hn::Max(hn::Max(largest[0], largest[1]), hn::Max(largest[2], largest[3])));
  }
  V largest = load(scores + range.first);
  for (int64_t key = range.first + kLanes; key < range.end; key += kLanes)
    largest = hn::Max(largest, load(scores + key));
  return hn::MaxOfLanes(kF, largest);
}

// With nothing but −∞, any finite shift gives weights of 0.
HWY_INLINE V finite_shift(V largest) { return hn::IfThenZeroElse(largest == splat(-kInfinity), largest); }

// Turns each x, at most 0, into e^x. Several go step by step together, since each step waits long for the last.
template <int kCount>
HWY_INLINE void exponentiate_all(V (&x)[kCount]) {
  const V log2e = splat(1.44269504F);
  const V least = splat(-88);              // Its power of two has an exponent field of 0, and so is 0.
  const V magic = splat(0x1.8p23F + 127);  // Adding it rounds to a whole number, and leaves that field in the low bits.
  constexpr int kDegree = 6;
  // A minimax fit to 2^x within ½ of 0, whose error is well below f32's rounding.
  constexpr float kFit[kDegree + 1] = {
      0.00015353362F, 0.0013398875F, 0.00961843692F, 0.0555033237F, 0.240226477F, 0.693147182F, 1};
  V rounded[kCount];
  V rest[kCount];
  KEEL_UNROLL
  for (int i = 0; i < kCount; ++i) {
    // Only x86's Max keeps a NaN, and only in its second operand.
    x[i] = HWY_TARGET <= HWY_SSE4 ? hn::Max(least, x[i]) : hn::IfThenElse(x[i] < least, least, x[i]);
    rounded[i] = hn::MulAdd(x[i], log2e, magic);
  }
  KEEL_UNROLL
  for (int i = 0; i < kCount; ++i) {
    rest[i] = hn::MulAdd(x[i], log2e, magic - rounded[i]);
    x[i] = splat(kFit[0]);
  }
  KEEL_UNROLL
  for (int term = 1; term <= kDegree; ++term) {
    KEEL_UNROLL
    for (int i = 0; i < kCount; ++i) x[i] = hn::MulAdd(x[i], rest[i], splat(kFit[term]));
  }
  KEEL_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = x[i] * hn::BitCast(kF, hn::ShiftLeft<23>(bits_of(rounded[i])));
}

template <int kCount>
HWY_INLINE V add_weights(V sum, V shift, float* scores) {
  V weights[kCount];
  KEEL_UNROLL
  for (int i = 0; i < kCount; ++i) weights[i] = load(scores + i * kLanes) - shift;
  exponentiate_all(weights);
  KEEL_UNROLL
  for (int i = 0; i < kCount; ++i) {
    hn::StoreU(weights[i], kF, scores + i * kLanes);
    sum = sum + weights[i];
  }
  return sum;
}

// Rows of any count of whole batches, and then kLast vectors.
template <int kLast>
void exponentiate_rows(float* scores, int64_t rows, int64_t batches, Partials partials, Lookahead& ahead) {
  for (int64_t row = 0; row < rows; ++row, scores += kStretch) {
    float* const fields = partials.row(row) + partials.width;
    const V shift = finite_shift(load(fields + kLanes));
    V sum = hn::Zero(kF);
    float* batch = scores;
    ahead.fetch((batches * kExponentialBatch + kLast) * kStepsPerExponential);
    if constexpr (kExponentialBatch * kLanes < kStretch) {
      for (int64_t i = 0; i < batches; ++i, batch += kExponentialBatch * kLanes) {
        sum = add_weights<kExponentialBatch>(sum, shift, batch);
      }
    }
    hn::StoreU(add_weights<kLast>(sum, shift, batch), kF, fields);
  }
}

void exponentiate(float* scores, int64_t rows, const KeyRange* seen, KeyRange range, Partials partials,
                  Lookahead& ahead) {
  for (int64_t row = 0; row < rows; ++row) {
    if (seen[row].count() < range.count()) hide_unseen(scores + row * kStretch, seen[row], range);
    hn::StoreU(largest_of(scores + row * kStretch, range), kF, partials.row(row) + partials.width + kLanes);
  }
  static constexpr auto kForms = forms_up_to<kExponentialBatch>([](auto last) { return exponentiate_rows<last()>; });
  const int64_t before_last = range.count() / kLanes - 1;
  kForms[before_last % kExponentialBatch](scores + range.first, rows, before_last / kExponentialBatch, partials, ahead);
}

// The factors of a vector's worth of rows take one exponential.
void merge(Partials totals, Partials next, int64_t rows) {
  const int64_t largest_at = totals.width + kLanes;
  for (int64_t first = 0; first < rows; first += kLanes) {
    const int64_t count = std::min(kLanes, rows - first);
    HWY_ALIGN float olds[kLanes] = {};  // Each row's max, and then its factor.
    HWY_ALIGN float news[kLanes] = {};
    HWY_ALIGN float largests[kLanes];
    for (int64_t row = 0; row < count; ++row) {
      olds[row] = totals.row(first + row)[largest_at];
      news[row] = next.row(first + row)[largest_at];
    }
    const V before = load(olds);
    const V after = load(news);
    const auto rises = after > before;
    const V largest = hn::IfThenElse(rises, after, before);
    V fade[] = {hn::IfThenElse(rises, before, after) - finite_shift(largest)};
    exponentiate_all(fade);
    hn::Store(hn::IfThenElse(rises, fade[0], splat(1)), kF, olds);
    hn::Store(hn::IfThenElse(rises, splat(1), fade[0]), kF, news);
    hn::Store(largest, kF, largests);
    for (int64_t row = 0; row < count; ++row) {
      float* const total = totals.row(first + row);
      const float* const partial = next.row(first + row);
      const V old_scale = splat(olds[row]);
      const V new_scale = splat(news[row]);
      for (int64_t i = 0; i < largest_at; i += kLanes) {
        hn::StoreU(hn::MulAdd(load(total + i), old_scale, load(partial + i) * new_scale), kF, total + i);
      }
      hn::StoreU(splat(largests[row]), kF, total + largest_at);
    }
  }
}

// The factors come first, so that no row waits for its own.
void normalize(Partials totals, int64_t rows, int64_t count, float* const* y, Softmax* softmaxes) {
  float scales[kGroupRows];
  for (int64_t row = 0; row < rows; ++row) {
    const float* const fields = totals.row(row) + totals.width;
    const float sum = sum_of(load(fields));
    softmaxes[row] = {fields[kLanes], sum};
    scales[row] = sum == 0 ? 1 : 1 / sum;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const float* const total = totals.row(row);
    float* const to = y[row];
    const V scale = splat(scales[row]);
    // Adding 0 clears the sign of a zero, which depends on how many weights of 0 a sum took in.
    for_each_piece(count, [&](auto at) HWY_ATTR { at.put(load(total + at.first) * scale + splat(0), to); });
  }
}
