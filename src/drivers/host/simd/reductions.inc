// Functions from arrays to numbers.

// x86 keeps the second operand when the first is NaN. Elsewhere that has to be spelt out.
HWY_INLINE V larger_number(V candidate, V best) {
  return HWY_TARGET <= HWY_SSE4 ? hn::Max(candidate, best) : hn::IfThenElse(candidate > best, candidate, best);
}

float maximum(const float* x, int64_t count) {
  V best = splat(-kInfinity);
  for_each_piece(count, [&](auto at) HWY_ATTR { best = larger_number(at.get(x, -kInfinity), best); });
  return hn::GetLane(hn::MaxOfLanes(kF, best));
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

Moments moments(const float* x, float shift, int64_t count) {
  V sum = splat(0);
  V squares = splat(0);
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V centred = at.get(x, shift) - splat(shift);
    sum = sum + centred;
    squares = squares + centred * centred;
  });
  return {sum_of(sum), sum_of(squares)};
}

float exp_sum(const float* x, float shift, float* y, int64_t count) {
  V sum = splat(0);
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V power = exp_of_negative(at.get(x, -kInfinity) - splat(shift));
    at.put(power, y);
    sum = sum + power;
  });
  return sum_of(sum);
}
