// Sums and extremes, along a row or across rows.

// Adding −0 changes no bits, and adding 0 would.
template <Fold kOp>
constexpr float kIdentity = kOp == Fold::sum   ? -0.0F
                            : kOp == Fold::max ? -kInfinity
                                               : kInfinity;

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

// Four vectors at a time use up each cache line at once, and hide the latency of `step`.
template <class Start, class Step, class End>
HWY_INLINE void chain_rows(int64_t width, int64_t first_row, int64_t rows, Start start, Step step, End end) {
  constexpr int64_t kVectors = 4;
  int64_t column = 0;
  for (; column + kVectors * kLanes <= width; column += kVectors * kLanes) {
    const auto piece = [column](int64_t i) { return Piece<true>{column + i * kLanes, kLanes}; };
    V held[kVectors];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) held[i] = start(piece(i));
    for (int64_t row = first_row; row < rows; ++row) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) held[i] = step(held[i], row, piece(i));
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < kVectors; ++i) end(held[i], piece(i));
  }
  for_each_piece(width - column, [&](auto at) HWY_ATTR {
    at.first += column;
    V held = start(at);
    for (int64_t row = first_row; row < rows; ++row) held = step(held, row, at);
    end(held, at);
  });
}

// The order of a fold. A line shorter than a vector is one run. A longer one is dealt out to a way for each lane,
// except that what does not fill a vector goes last, to the top ways. A way folds each run of its elements, and then
// what it held before into that. At the end, the upper half of the ways is folded into the lower half until one is
// left.
constexpr int64_t kRun = 8;

template <Fold kOp, keel_dtype kType>
struct Folder {
  static constexpr int64_t kSize = kType == KEEL_F32 ? 4 : 2;

  static HWY_INLINE V get(const std::byte* from) {
    if constexpr (kType == KEEL_F32) return load(reinterpret_cast<const float*>(from));
    return kType == KEEL_F16 ? load_f16(from) : load_bf16(from);
  }
  static HWY_INLINE V get(const std::byte* row, Piece<true> at) { return get(row + at.first * kSize); }
  static HWY_INLINE V get(const std::byte* row, Piece<false> at) {
    std::byte rest[kLanes * kSize] = {};
    std::memcpy(rest, row + at.first * kSize, std::clamp<int64_t>(at.count, 0, kLanes) * kSize);
    return get(rest);
  }

  static HWY_INLINE float short_line(const std::byte* x, int64_t count) {
    HWY_ALIGN float lanes[kLanes];
    hn::Store(get(x, Piece<false>{0, count}), kF, lanes);
    V held = splat(lanes[0]);
    for (int64_t i = 1; i < count; ++i) held = fold<kOp>(held, splat(lanes[i]));
    return hn::GetLane(held);
  }

  static HWY_INLINE float line(const std::byte* x, int64_t count) {
    constexpr int64_t kBytes = kLanes * kSize;
    const V identity = splat(kIdentity<kOp>);
    V held = identity;
    const std::byte* at = x;
    for (int64_t runs = count / kLanes / kRun; runs > 0; --runs, at += kRun * kBytes) {
      fetch_ahead<kRun * kBytes>(at);
      V run = get(at);
#pragma GCC unroll 8
      for (int64_t i = 1; i < kRun; ++i) run = fold<kOp>(run, get(at + i * kBytes));
      held = fold<kOp>(run, held);
    }
    if (const int64_t vectors = count / kLanes % kRun; vectors > 0) {
      V run = get(at);
      for (int64_t i = 1; i < vectors; ++i) run = fold<kOp>(run, get(at + i * kBytes));
      held = fold<kOp>(run, held);
    }
    if (const int64_t rest = count % kLanes; rest > 0) {
      held = fold<kOp>(hn::IfThenElse(hn::FirstN(kF, kLanes - rest), identity, get(x + count * kSize - kBytes)), held);
    }
    return fold_lanes<kOp>(kF, held);
  }

  static void along(FoldBlock block, float* y) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::byte* const x = block.first + row * block.stride;
      y[row] = block.columns < kLanes ? short_line(x, block.columns) : line(x, block.columns);
    }
  }

  // `before` is what was held, or null.
  static HWY_NOINLINE void run_across(const std::byte* x, int64_t stride, int64_t rows, int64_t width,
                                      const float* before, float* y) {
    chain_rows(
        width, 1, rows, [&](auto at) HWY_ATTR { return get(x, at); },
        [&](V run, int64_t row, auto at) HWY_ATTR {
          if constexpr (kLanes * kSize == kLineBytes) fetch_ahead<kLineBytes>(x + row * stride, at.first * kSize + 512);
          return fold<kOp>(run, get(x + row * stride, at));
        },
        [&](V run, auto at) HWY_ATTR { at.put(before ? fold<kOp>(run, at.get(before)) : run, y); });
  }

  static void across(FoldBlock block, float* y) {
    const int64_t width = block.columns;
    if (block.rows < kLanes) return run_across(block.first, block.stride, block.rows, width, nullptr, y);
    HWY_ALIGN float ways[kLanes * kWidestFold];
    // Narrow rows that touch are folded as one, a row for each way side by side.
    const int64_t joined = block.stride == width * kSize && width < 16 * kLanes ? kLanes : 1;
    const int64_t steps = block.rows / kLanes;
    for (int64_t way = 0; way < kLanes; way += joined) {
      float* const held = ways + way * width;
      for (int64_t step = 0; step < steps; step += kRun) {
        run_across(block.first + (step * kLanes + way) * block.stride, kLanes * block.stride,
                   std::min(kRun, steps - step), joined * width, step > 0 ? held : nullptr, held);
      }
    }
    for (int64_t row = steps * kLanes; row < block.rows; ++row) {
      float* const held = ways + (kLanes + row - block.rows) * width;
      run_across(block.first + row * block.stride, 0, 1, width, held, held);
    }
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      Folder<kOp, KEEL_F32>::run_across(reinterpret_cast<const std::byte*>(ways), half * width * sizeof(float), 2,
                                        half * width, nullptr, ways);
    }
    std::copy_n(ways, width, y);
  }
};

template <class Body>
HWY_INLINE void with_folder(Fold op, keel_dtype dtype, Body body) {
  if (op == Fold::max) return body(Folder<Fold::max, KEEL_F32>());
  if (op == Fold::min) return body(Folder<Fold::min, KEEL_F32>());
  if (dtype == KEEL_F16) return body(Folder<Fold::sum, KEEL_F16>());
  if (dtype == KEEL_BF16) return body(Folder<Fold::sum, KEEL_BF16>());
  body(Folder<Fold::sum, KEEL_F32>());
}

void fold_along(Fold op, const FoldBlock& block, float* y) {
  with_folder(op, block.dtype, [&]<class Chosen>(Chosen) HWY_ATTR { Chosen::along(block, y); });
}

void fold_across(Fold op, const FoldBlock& block, float* y) {
  with_folder(op, block.dtype, [&]<class Chosen>(Chosen) HWY_ATTR { Chosen::across(block, y); });
}

void weighted_sum(const float* const* rows, const float* weights, int64_t count, bool accumulate, float* y,
                  int64_t width) {
  chain_rows(
      width, 0, count, [&](auto at) HWY_ATTR { return accumulate ? at.get(y) : splat(0); },
      [&](V sum, int64_t row, auto at) HWY_ATTR { return hn::MulAdd(at.get(rows[row]), splat(weights[row]), sum); },
      [&](V sum, auto at) HWY_ATTR { at.put(sum, y); });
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
