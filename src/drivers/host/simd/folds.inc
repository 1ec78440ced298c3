// Sums and extremes, along a row or across rows.

// Adding −0 changes no bits, and adding 0 would.
template <Fold kOp>
constexpr float kIdentity = kOp == Fold::sum   ? -0.0F
                            : kOp == Fold::max ? -kInfinity
                                               : kInfinity;

// Asks for the bytes that a walk through memory will want soon. They may lie past the tensor, which a prefetch allows.
template <size_t kBytes>
HWY_INLINE void prefetch_ahead(const void* now) {
  constexpr uintptr_t kDistance = 1024;
#pragma GCC unroll 8
  for (size_t at = 0; at < kBytes; at += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(now) + kDistance + at));
  }
}

// A tie keeps `held`.
template <Fold kOp, class Vector>
HWY_INLINE Vector fold(Vector held, Vector next) {
  if constexpr (kOp == Fold::sum) {
    return held + next;
  } else if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) {
    // x86 keeps the second operand if either is NaN, and a mask of all ones is itself NaN.
    const Vector extreme = kOp == Fold::max ? hn::Max(next, held) : hn::Min(next, held);
    return hn::Or(extreme, hn::VecFromMask(hn::DFromV<Vector>(), hn::IsNaN(next)));
  } else {
    return hn::IfThenElse(hn::Or(kOp == Fold::max ? next > held : next < held, hn::IsNaN(next)), next, held);
  }
}

template <Fold kOp, class Tag>
HWY_INLINE float fold_lanes(Tag /*tag*/, hn::Vec<Tag> vector) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(Tag()) > 1) {
    const hn::Half<Tag> half;
    return fold_lanes<kOp>(half, fold<kOp>(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  }
#endif
  return hn::GetLane(vector);
}

template <Fold kOp>
float fold_row(const float* x, int64_t count) {
  const hn::CappedTag<float, kFoldWays> tag;
  constexpr int64_t kStep = hn::MaxLanes(decltype(tag)());
  constexpr int64_t kVectors = kFoldWays / kStep;
  constexpr int64_t kBlock = kFoldWays * kFoldRun;
  const auto identity = hn::Set(tag, kIdentity<kOp>);
  if (fold_ways(count) == 1) {
    auto held = identity;
    for (int64_t i = 0; i < count; ++i) held = fold<kOp>(held, hn::Set(tag, x[i]));
    return hn::GetLane(held);
  }
  hn::Vec<decltype(tag)> held[kVectors];
  std::fill_n(held, kVectors, identity);
  int64_t first = 0;
  for (; first + kBlock <= count; first += kBlock) {
    prefetch_ahead<kBlock * sizeof(float)>(x + first);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kVectors; ++i) {
      const float* const terms = x + first + i * kStep;
      auto run = hn::LoadU(tag, terms);
#pragma GCC unroll 8
      for (int64_t at = kFoldWays; at < kBlock; at += kFoldWays) run = fold<kOp>(run, hn::LoadU(tag, terms + at));
      held[i] = fold<kOp>(run, held[i]);
    }
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kVectors; ++i) {
    auto run = identity;
    int64_t at = first + i * kStep;
    for (; at + kStep <= count; at += kFoldWays) run = fold<kOp>(run, hn::LoadU(tag, x + at));
    if (at < count) {
      HWY_ALIGN float rest[kLanes];
      hn::Store(load_part(x + at, count - at, kIdentity<kOp>), kF, rest);
      run = fold<kOp>(run, hn::Load(tag, rest));
    }
    held[i] = fold<kOp>(run, held[i]);
  }
#pragma GCC unroll 3
  for (int64_t half = kVectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < half; ++i) held[i] = fold<kOp>(held[i], held[i + half]);
  }
  return fold_lanes<kOp>(tag, held[0]);
}

float fold_along(Fold op, const float* x, int64_t count) {
  if (op == Fold::sum) return fold_row<Fold::sum>(x, count);
  return op == Fold::max ? fold_row<Fold::max>(x, count) : fold_row<Fold::min>(x, count);
}

// y = step(... step(start, rows[first], first) ..., rows[count − 1], count − 1), where `start` is zeros if null.
// Four vectors at a time use up each cache line at once, and hide the latency of `step`.
template <class Step>
HWY_INLINE void chain_rows(const float* start, const float* const* rows, int64_t first, int64_t count, float* y,
                           int64_t width, Step step) {
  constexpr int64_t kVectors = 4;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= width; column += kVectors * kLanes) {
    V held[kVectors];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) held[i] = start ? load(start + column + i * kLanes) : splat(0);
    for (int64_t row = first; row < count; ++row) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) held[i] = step(held[i], load(rows[row] + column + i * kLanes), row);
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) hn::StoreU(held[i], kF, y + column + i * kLanes);
  }
  for_each_piece(width - column, [&](auto at) HWY_ATTR {
    V held = start ? at.get(start + column) : splat(0);
    for (int64_t row = first; row < count; ++row) held = step(held, at.get(rows[row] + column), row);
    at.put(held, y + column);
  });
}

template <Fold kOp>
void fold_rows(const float* const* rows, int64_t count, float* y, int64_t width) {
  chain_rows(rows[0], rows, 1, count, y, width, [](V held, V next, int64_t) HWY_ATTR { return fold<kOp>(held, next); });
}

void fold_across(Fold op, const float* const* rows, int64_t count, float* y, int64_t width) {
  if (op == Fold::sum) return fold_rows<Fold::sum>(rows, count, y, width);
  op == Fold::max ? fold_rows<Fold::max>(rows, count, y, width) : fold_rows<Fold::min>(rows, count, y, width);
}

void weighted_sum(const float* const* rows, const float* weights, int64_t count, bool accumulate, float* y,
                  int64_t width) {
  chain_rows(accumulate ? y : nullptr, rows, 0, count, y, width,
             [weights](V held, V next, int64_t row) HWY_ATTR { return hn::MulAdd(next, splat(weights[row]), held); });
}

HWY_INLINE V sign_for(bool negated) { return splat(negated ? -0.0F : 0.0F); }

void track_extremes(Fold op, const float* x, int32_t step, float* best, int32_t* where, int64_t width) {
  const V sign = sign_for(op == Fold::min);
  const V steps = hn::BitCast(kF, hn::Set(kI, step));
  auto* const places = reinterpret_cast<float*>(where);  // Only their bits are moved.
  for_each_piece(width, [&](auto at) HWY_ATTR {
    const V held = at.get(best);
    const V next = at.get(x);
    const auto stays = hn::Or(hn::Xor(next, sign) <= hn::Xor(held, sign), hn::IsNaN(held));
    at.put(hn::IfThenElse(stays, held, next), best);
    at.put(hn::IfThenElse(stays, at.get(places), steps), places);
  });
}
