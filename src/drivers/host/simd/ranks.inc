// The steps of finding the best few elements, and of finding where sorted weights reach a sum, with no full sort.

static_assert(kRankSlack % kLanes == 0);

void column_bests(RankOrder order, const float* x, int64_t rows, int64_t columns, float* bests) {
  const V sign = sign_for(order.smallest_first);
  constexpr int64_t kRows = 8;  // Between visits to `bests`.
  for (int64_t first = 0; first < rows; first += kRows) {
    const int64_t end = std::min(first + kRows, rows);
    for (int64_t column = 0; column < columns; column += kLanes) {
      V best = first == 0 ? splat(-kInfinity) : load(bests + column);
#pragma GCC unroll 8
      for (int64_t row = first; row < end; ++row) {
        const V next = hn::Xor(load(x + row * columns + column), sign);
        best = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4 ? hn::Max(next, best) : hn::IfThenElse(next > best, next, best);
      }
      hn::StoreU(best, kF, bests + column);
    }
  }
}

HWY_INLINE RankEntry entry_of(RankOrder order, float value, int64_t index) {
  // Both of these turn −0 into 0.
  const float ranked = order.smallest_first ? 0.0F - value : value + 0.0F;
  const int32_t nan_key = order.nan_first ? INT32_MAX : kLastNanKey;
  const int32_t key = std::isnan(value) ? nan_key : flip_negative(std::bit_cast<int32_t>(ranked));
  return int64_t{key} << 32 | ~static_cast<uint32_t>(index);
}

HWY_INLINE uint64_t mask_bits(hn::Mask<Floats> mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(kF, mask, bytes);
  return kLanes > 8 ? bytes[0] | bytes[1] << 8 : bytes[0];
}

int64_t collect(RankOrder order, const float* x, int64_t count, int64_t first_index, float bound, RankEntry* entries) {
  const V sign = sign_for(order.smallest_first);
  int64_t found = 0;
  const auto take = [&](int64_t first, uint64_t wanted) HWY_ATTR {
    for (; wanted != 0; wanted &= wanted - 1) {
      const int64_t at = first + std::countr_zero(wanted);
      entries[found++] = entry_of(order, x[at], first_index + at);
    }
  };
  int64_t first = 0;
  for (; first + 64 <= count; first += 64) {
    uint64_t below = 0;
#pragma GCC unroll 8
    for (int64_t i = 0; i < 64; i += kLanes) below |= mask_bits(hn::Xor(load(x + first + i), sign) < splat(bound)) << i;
    take(first, ~below);
  }
  uint64_t below = ~uint64_t{0} << (count - first);
  for_each_piece(count - first, [&](auto at) HWY_ATTR {
    below |= mask_bits(hn::Xor(at.get(x + first), sign) < splat(bound)) << at.first;
  });
  take(first, ~below);
  return found;
}

// An entry's place is the number of those that are larger.
void sort_few(const RankEntry* entries, int64_t count, RankEntry* sorted) {
  const hn::ScalableTag<int64_t> tag;
  constexpr int64_t kStep = HWY_LANES(int64_t);
  for (int64_t first = 0; first < count; first += 2 * kStep) {
    const auto lower = hn::LoadU(tag, entries + first);
    const auto upper = hn::LoadU(tag, entries + first + kStep);
    auto lower_places = hn::Zero(tag);
    auto upper_places = hn::Zero(tag);
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; ++i) {
      const auto other = hn::Set(tag, entries[i]);
      lower_places = lower_places - hn::VecFromMask(tag, other > lower);
      upper_places = upper_places - hn::VecFromMask(tag, other > upper);
    }
    HWY_ALIGN int64_t places[2 * kStep];
    hn::Store(lower_places, tag, places);
    hn::Store(upper_places, tag, places + kStep);
    for (int64_t i = 0; i < std::min(2 * kStep, count - first); ++i) sorted[places[i]] = entries[first + i];
  }
}

template <class Function>
HWY_INLINE float weigh_with(const float* x, float* weights, int64_t count, Function function) {
  V sums[2] = {splat(0), splat(0)};  // They take turns, which halves the wait for each addition.
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V weight = function(at.get(x, -kInfinity));
    at.put(weight, weights);
    const V sum = sums[0] + weight;
    sums[0] = sums[1];
    sums[1] = sum;
  });
  return sum_of(sums[0] + sums[1]);
}

float weigh(const Weighting& weighting, const float* x, float* weights, int64_t count) {
  const V scale = splat(weighting.scale);
  const V shift = splat(weighting.shift);
  if (weighting.kind == Weighting::Kind::exponential) {
    return weigh_with(x, weights, count, [&](V v) HWY_ATTR {
      return hn::IfThenZeroElse(hn::IsNaN(v), exp_of_negative((v - shift) * scale));
    });
  }
  if (weighting.kind == Weighting::Kind::finite) {
    return weigh_with(x, weights, count, [&](V v) HWY_ATTR {
      return hn::IfThenElseZero(hn::And(v > splat(0), v < splat(kInfinity)), v * scale);
    });
  }
  return weigh_with(x, weights, count,
                    [](V v) HWY_ATTR { return hn::IfThenElseZero(v == splat(kInfinity), splat(1)); });
}

Tally tally(const float* weights, int64_t count, float pivot) {
  V mass = splat(0);
  auto above = hn::Zero(kI);
  auto equal = hn::Zero(kI);
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V weight = at.get(weights);
    mass = mass + hn::IfThenElseZero(weight > splat(pivot), weight);
    above = above - hn::BitCast(kI, hn::VecFromMask(kF, weight > splat(pivot)));
    equal = equal - hn::BitCast(kI, hn::VecFromMask(kF, weight == splat(pivot)));
  });
  return {sum_of(mass), hn::GetLane(hn::SumOfLanes(kI, above)), hn::GetLane(hn::SumOfLanes(kI, equal))};
}

// For each mask, the lanes that it has, moved to the front. Highway's own table is copied to the stack at every use.
constexpr int64_t kPackedLanes = std::min<int64_t>(kLanes, 8);
constexpr auto kPackings = [] {
  std::array<std::array<int32_t, kPackedLanes>, 1 << kPackedLanes> packings{};
  for (size_t mask = 0; mask < packings.size(); ++mask) {
    for (int32_t lane = 0, next = 0; lane < kPackedLanes; ++lane) {
      if ((mask >> lane & 1) != 0) packings[mask][next++] = lane;
    }
  }
  return packings;
}();

int64_t sift(const float* weights, int64_t count, float low, float high, float* kept) {
  int64_t found = 0;
  for_each_piece(count, [&](auto at) HWY_ATTR {
    const V weight = at.get(weights);
    const auto wanted = hn::And(weight > splat(low), weight < splat(high));
    if constexpr (kLanes == kPackedLanes) {
      const auto packing = hn::SetTableIndices(kF, kPackings[mask_bits(wanted)].data());
      hn::StoreU(hn::TableLookupLanes(weight, packing), kF, kept + found);
      found += hn::CountTrue(kF, wanted);
    } else {
      found += hn::CompressStore(weight, wanted, kF, kept + found);
    }
  });
  return found;
}
