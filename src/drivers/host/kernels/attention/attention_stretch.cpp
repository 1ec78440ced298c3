// The part of AttentionCore that takes a block of queries through one stretch.
#include <cmath>
#include <utility>

#include "drivers/host/kernels/attention/attention_core.h"

namespace keel::host {
namespace {

KeyRange widened(KeyRange range, int64_t unit) { return {range.first & -unit, (range.end + unit - 1) & -unit}; }

// A range of a sequence's keys, as one of a stretch's.
[[gnu::always_inline]] inline KeyRange within(const Stretch& stretch, KeyRange range) {
  const int64_t end = std::clamp(range.end - stretch.first_key, stretch.present.first, stretch.present.end);
  return {std::clamp(range.first - stretch.first_key, stretch.present.first, end), end};
}

}  // namespace

Lookahead Stretch::lookahead() const {
  if (present.count() == 0) return {};
  const std::byte* const* const key = &keys[present.first];
  const std::byte* const* const value = &values[present.first];
  return {key, *value == *key ? key : value, present.count(),
          std::max(source->keys.bytes_to_fetch(*key), source->values.bytes_to_fetch(*value))};
}

// Trims what a mask hides from each end, since padding and causal masks hide long runs there.
KeyRange AttentionCore::unmasked(const Query& query, int64_t first_key, KeyRange seen) const {
  const auto trim = [&](auto hidden) {
    const auto hides = [&](int64_t key) {
      return Matrix::load<decltype(hidden)>(query.mask + (first_key + key) * mask_.stride(3)) == hidden;
    };
    while (seen.first < seen.end && hides(seen.end - 1)) --seen.end;
    while (seen.first < seen.end && hides(seen.first)) ++seen.first;
    return seen;
  };
  if (mask_.dtype() == KEEL_BOOL) return trim(uint8_t{0});
  if (mask_.dtype() == KEEL_F32) return trim(-INFINITY);
  return trim(static_cast<uint16_t>(mask_.dtype() == KEEL_F16 ? 0xFC00 : 0xFF80));  // The bits of −∞.
}

// Gives what each query sees of a stretch, and returns a range that holds all of that. It ends at 0 if there is none.
KeyRange AttentionCore::find_seen(const Stretch& stretch, std::span<const Query> queries, KeyRange* seen) const {
  const auto sees_all = [&](const Query& query) { return within(stretch, query.seen).count() == kStretch; };
  if (!mask_ && sees_all(queries.front()) && sees_all(queries.back())) {
    std::fill_n(seen, queries.size(), KeyRange{0, kStretch});
    return {0, kStretch};
  }
  KeyRange any{kStretch, 0};
  for (const Query& query : queries) {
    KeyRange own = within(stretch, query.seen);
    if (mask_) own = unmasked(query, stretch.first_key, own);
    if (own.count() > 0) any = {std::min(any.first, own.first), std::max(any.end, own.end)};
    *seen++ = own;
  }
  return any;
}

void AttentionCore::change_scores(const Query& query, int64_t first_key, KeyRange seen, float* scores) const {
  ScoreChanges changes = changes_;
  changes.offset = query.offset;
  changes.slope = query.slope;
  changes.position = static_cast<float>(query.position - first_key);
  alignas(kLineBytes) std::byte dense[kStretch * sizeof(float)];
  if (mask_) {
    changes.mask_dtype = mask_.dtype();
    changes.mask = query.mask + (first_key + seen.first) * mask_.stride(3);
    if (!mask_.has_dense_rows()) mask_.copy_out(std::exchange(changes.mask, dense), seen.end - seen.first, dense);
  }
  math_.change(changes, seen, scores);
}

// A hidden value that is NaN or infinite spoils a sum even at weight 0. Such a row is done again without those.
void AttentionCore::reweigh(float* weights, const KeyRows& values, KeyRange range, Partials partial) const {
  if (!simd_.has_nan(partial.first, partial.width)) return;
  const std::byte* weighed[kStretch];
  int64_t count = 0;
  for (int64_t key = range.first; key < range.end; ++key) {
    if (weights[key] == 0) continue;
    weighed[count] = values.at[key];
    weights[count++] = weights[key];
  }
  Lookahead nothing;
  math_.weigh(weights, 1, {weighed, values.dtype, values.width}, {0, count}, partial, nothing);
}

// Packed scores fetch the queries, and all other arithmetic fetches the keys.
void AttentionCore::set_pace(Upcoming& upcoming, int64_t rows, int64_t keys) const {
  const StepCounts steps = math_.count_steps(rows, keys, key_width_, value_width_, packs(rows));
  if (!packs(rows)) return upcoming.keys.spread_over(steps.scores + steps.rest);
  upcoming.queries.spread_over(steps.scores);
  upcoming.keys.spread_over(steps.rest);
}

void AttentionCore::attend(int64_t rows, Stretch& stretch, Upcoming& upcoming, const Work& work, Partials results,
                           bool extend) const {
  const auto [first, end] = stretch.present;
  const KeySource& source = *stretch.source;
  source.keys.stage(std::span(stretch.keys).subspan(first, end - first), work.staged_keys);
  source.values.stage(std::span(stretch.values).subspan(first, end - first), work.staged_values);
  // Scores come in whole vectors. Those of absent keys are hidden, so any readable key will do for them.
  const int64_t lanes = simd_.panel / 2;
  const KeyRange vectors = widened(stretch.present, lanes);
  std::fill(stretch.keys.begin() + vectors.first, stretch.keys.begin() + first, stretch.keys[first]);
  std::fill(stretch.keys.begin() + end, stretch.keys.begin() + vectors.end, stretch.keys[first]);
  const KeyRows keys{stretch.keys.data(), source.keys.dtype(), key_width_};
  const KeyRows values{stretch.values.data(), source.values.dtype(), source.values.width()};

  const bool packed = packs(rows);
  const int64_t mean_seen =
      (within(stretch, work.queries[0].seen).count() + within(stretch, work.queries[rows - 1].seen).count()) / 2;
  rows = padded(rows);
  set_pace(upcoming, rows, std::max<int64_t>(mean_seen, 1));
  if (packed) {
    math_.pack_keys(keys, vectors, work.key_panels);
    math_.pack_values(values, stretch.present, work.value_panels);
  }

  for (int64_t done = 0; done < rows; done += kGroupRows) {
    const int64_t count = std::min(kGroupRows, rows - done);
    KeyRange seen[kGroupRows];
    const KeyRange any = find_seen(stretch, std::span(work.queries + done, count), seen);
    if (any.end == 0) {
      if (!extend) clear(results.from(done), count);
      continue;
    }

    const KeyRange scored = widened(any, lanes);
    const float* const queries = work.scaled_queries + done * key_width_;
    packed ? math_.score_packed(queries, count, work.key_panels, key_width_, scored, work.scores, upcoming.queries)
           : math_.score(queries, count, keys, scored, work.scores, upcoming.keys);
    for (int64_t row = 0; changes_scores_ && row < count; ++row) {
      if (seen[row].first == seen[row].end) continue;
      change_scores(work.queries[done + row], stretch.first_key, seen[row], work.scores + row * kStretch);
    }
    const Partials partials = extend ? work.partials : results.from(done);
    math_.exponentiate(work.scores, count, seen, scored, partials, upcoming.keys);
    const bool spoilt = packed ? math_.weigh_packed(work.scores, count, work.value_panels, any, partials, upcoming.keys)
                               : math_.weigh(work.scores, count, values, any, partials, upcoming.keys);
    for (int64_t row = 0; spoilt && row < count; ++row) {
      reweigh(work.scores + row * kStretch, values, any, partials.from(row));
    }
    if (extend) merge(results.from(done), partials, count);
  }
  upcoming.keys.fetch_rest();
}

}  // namespace keel::host
