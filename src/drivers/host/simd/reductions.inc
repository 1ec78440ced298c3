// Functions from arrays to numbers, and softmax, which is made of them.

// x86 keeps the second operand when the first is NaN. Elsewhere that has to be spelt out.
HWY_INLINE V larger_number(V candidate, V best) {
  return HWY_TARGET <= HWY_SSE4 ? hn::Max(candidate, best) : hn::IfThenElse(candidate > best, candidate, best);
}

// Each member of `totals` becomes `step(term, total)`. A lone vector goes to the first.
template <class Step>
HWY_INLINE void accumulate(Bundle& totals, Step step, const Bundle& terms) {
  totals = across(step, terms, totals);
}
template <class Step>
HWY_INLINE void accumulate(Bundle& totals, Step step, V term) {
  totals.a = step(term, totals.a);
}

HWY_INLINE V folded(const Bundle& terms) { return (terms.a + terms.b) + (terms.c + terms.d); }
HWY_INLINE V folded(V term) { return term; }

HWY_FLATTEN float maximum(const float* x, int64_t count) {
  const auto larger = [](V candidate, V best) HWY_ATTR { return larger_number(candidate, best); };
  Bundle best{splat(-kInfinity), splat(-kInfinity), splat(-kInfinity), splat(-kInfinity)};
  for_each_stretch(count, nullptr, [&](auto at) HWY_ATTR { accumulate(best, larger, at.get(x, -kInfinity)); });
  return hn::GetLane(hn::MaxOfLanes(kF, hn::Max(hn::Max(best.a, best.b), hn::Max(best.c, best.d))));
}

int64_t find(const float* x, float value, int64_t count) {
  int64_t i = 0;
  while (i + kLanes <= count && hn::AllFalse(kF, load(x + i) == splat(value))) i += kLanes;
  while (i < count && x[i] != value) ++i;
  return i;
}

bool has_nan(const float* x, int64_t count) {
  auto found = hn::IsNaN(splat(0));
  for_each_piece(count, [&](auto at) HWY_ATTR { found = hn::Or(found, hn::IsNaN(at.get(x))); });
  return !hn::AllFalse(kF, found);
}

// A few channels may dwarf the rest, and each addition to those in f32 would lose the same share of the whole.
HWY_INLINE double wide_sum_of(V vector) {
  HWY_ALIGN float lanes[kLanes];
  hn::Store(vector, kF, lanes);
  W total = load_wide(lanes, kWideLanes);
  for (int64_t i = kWideLanes; i < kLanes; i += kWideLanes) total = total + load_wide(lanes + i, kWideLanes);
  return hn::GetLane(hn::SumOfLanes(kD, total));
}

HWY_FLATTEN Moments moments(const float* x, float shift, int64_t count) {
  Bundle sums{splat(0), splat(0), splat(0), splat(0)};
  Bundle squares = sums;
  for_each_stretch(count, nullptr, [&](auto at) HWY_ATTR {
    const auto centred = minus(at.get(x, shift), splat(shift));
    accumulate(sums, [](V term, V total) HWY_ATTR { return total + term; }, centred);
    accumulate(squares, [](V term, V total) HWY_ATTR { return hn::MulAdd(term, term, total); }, centred);
  });
  return {wide_sum_of(folded(sums)), wide_sum_of(folded(squares))};
}

HWY_FLATTEN float exp_sum_before(const float* ahead, const float* x, float shift, float* y, int64_t count) {
  constexpr int64_t kRun = 1024;  // A longer sum in f32 would drift.
  double total = 0;
  for (int64_t first = 0; first < count; first += kRun) {
    V sum = splat(0);
    for_each_stretch(std::min(kRun, count - first), ahead ? ahead + first : nullptr, [&](auto at) HWY_ATTR {
      const auto power = exp_of_negative(minus(at.get(x + first, -kInfinity), splat(shift)));
      if (y) at.put(power, y + first);
      sum = sum + folded(power);
    });
    total += sum_of(sum);
  }
  return static_cast<float>(total);
}

float exp_sum(const float* x, float shift, float* y, int64_t count) {
  return exp_sum_before(nullptr, x, shift, y, count);
}

// Short rows go through each pass together, so that one's reductions overlap with the next's.
HWY_FLATTEN void softmax(const float* x, Sink<float> y, float* spare, int64_t rows, int64_t count, bool log) {
  constexpr int64_t kMostRows = 16;
  const int64_t group = std::clamp<int64_t>(1024 / count, 1, kMostRows);
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t members = std::min(group, rows - first);
    // A result that is streamed is written only once.
    float* const powers = y.reach == Reach::streamed ? spare : y.at + first * count;
    float shifts[kMostRows];
    float sums[kMostRows];
    for (int64_t i = 0; i < members; ++i) shifts[i] = softmax_shift(maximum(x + (first + i) * count, count));
    for (int64_t i = 0, at = first * count; i < members; ++i, at += count) {
      const float* const ahead = first + i + group < rows || y.reach != Reach::near ? x + at + group * count : nullptr;
      const float sum = exp_sum_before(ahead, x + at, shifts[i], log ? nullptr : powers + i * count, count);
      sums[i] = sum == 0 ? 1 : sum;  // Everything is masked, and stays so.
    }
    for (int64_t i = 0, at = first * count; i < members; ++i, at += count) {
      if (log) {
        affine_with<true, false>({.shift = shifts[i], .correction = std::log(sums[i])}, x + at, y.after(at), count);
      } else {
        affine_with<false, false>({.scale = 1 / sums[i]}, powers + i * count, y.after(at), count);
      }
    }
  }
}
