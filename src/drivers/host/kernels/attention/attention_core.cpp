#include "drivers/host/kernels/attention/attention_core.h"

#include <cmath>
#include <utility>

namespace keel::host {
namespace {

// Not every attention operator has every option.
int64_t integer_or_zero(const Node& node, const char* name) {
  return node.attrs().find(name) ? node.attrs().integer(name) : 0;
}

ScoreChanges changes_of(const Node& node) {
  if (!node.attrs().find("softcap")) return {.least = -INFINITY, .greatest = INFINITY};
  return {.softcap = node.real("softcap"),
          .least = node.real("clamp_min"),
          .greatest = node.real("clamp_max"),
          .sqrt_distance = node.attrs().text("alibi") == "sqrt"};
}

}  // namespace

AttentionCore::AttentionCore(const Node& node, const Operand& k, const Operand& v, std::span<const KeySource> sources)
    : simd_(node.simd()),
      math_(attention_of(simd_)),
      heads_(node["q"].size(-2)),
      group_(heads_ > 0 ? heads_ / k.size(-2) : 1),
      key_width_(sources[0].keys.width()),
      value_width_(sources[0].values.width()),
      window_(integer_or_zero(node, "window")),
      causal_(integer_or_zero(node, "causal") != 0),
      mask_by_token_(static_cast<bool>(node["block_table"])),
      scale_(node.real("scale")),
      changes_(changes_of(node)),
      q_(node.matrix("q", -1)),
      y_(node.matrix("y", -1)),
      lse_(node.list("lse")),
      slopes_(node.list("alibi_slopes")),
      mask_(simd_, node["mask"]),
      key_codes_(node, "k", k),
      value_codes_(node, "v", v) {
  if (scale_ == 0) scale_ = static_cast<float>(1 / std::sqrt(static_cast<double>(q_.columns())));
  const Operand q = node["q"];
  q_scale_ = {simd_, node["q_scale"].stretched(dims(q.layout.type).first(q.rank() - 2)), q.rank() - 2};
  changes_scores_ = changes_.softcap > 0 || changes_.least > -INFINITY || changes_.greatest < INFINITY || mask_ ||
                    slopes_ || key_codes_.has_zeros();
  for (const KeySource& source : sources) {
    staged_key_floats_ = std::max(staged_key_floats_, kStretch * source.keys.staged_floats());
    staged_value_floats_ = std::max(staged_value_floats_, kStretch * source.values.staged_floats());
  }
}

// No product here overflows, since a width is below 2^48.
template <class Take>
AttentionCore::Work AttentionCore::lay_out(int64_t rows, Take take) const {
  rows = padded(rows);
  const int64_t coded = key_codes_ || value_codes_ ? std::max(key_width_, value_width_) : 0;
  return {.queries = reinterpret_cast<Query*>(take(rows * sizeof(Query) / sizeof(float))),
          .upcoming_rows = reinterpret_cast<const std::byte**>(take(2 * rows * sizeof(void*) / sizeof(float))),
          .scaled_queries = take(round_up(rows, kGroupRows) * key_width_),
          .spare_query = take(key_width_),
          .scores = take(kGroupRows * kStretch),
          .scales = take(coded),
          .zeros = take(coded),
          .staged_keys = take(staged_key_floats_),
          .staged_values = take(staged_value_floats_),
          .key_panels = take(packs(rows) ? kStretch * key_width_ : 0),
          .value_panels = take(packs(rows) ? (kStretch + 1) * value_width_ : 0),
          .partials = partials_at(take(kGroupRows * partial_floats())),
          .totals = partials_at(take(rows * partial_floats()))};
}

int64_t AttentionCore::work_floats(int64_t rows) const {
  int64_t total = 0;
  lay_out(rows, [&](int64_t floats) -> float* {
    total += round_up(floats, kCacheLine / sizeof(float));
    return nullptr;
  });
  return total;
}

AttentionCore::Work AttentionCore::work_in(float* memory, int64_t rows) const {
  return lay_out(rows, [&](int64_t floats) {
    return std::exchange(memory, memory + round_up(floats, kCacheLine / sizeof(float)));
  });
}

KeyRange AttentionCore::visible(int64_t position, int64_t keys) const {
  const bool windowed = window_ > 0 && position >= window_;
  return {windowed ? position - window_ + 1 : 0, causal_ ? std::max<int64_t>(position + 1, 0) : keys};
}

KeyRange AttentionCore::visible(const QueryBlock& block) const {
  const int64_t keys = block.segment->keys;
  const auto seen_by = [&](int64_t row) { return visible(keys - block.segment->tokens + row / group_, keys); };
  return {seen_by(block.first_row).first, seen_by(block.first_row + block.rows - 1).end};
}

Lookahead AttentionCore::changeover(const Frame& frame, const QueryBlock& ending, const QueryBlock& starting,
                                    const Work& work) const {
  if (!packs(ending.rows) || y_.columns() == 0 || q_.columns() == 0) return {};
  const int64_t count = std::max(ending.rows, starting.rows);
  const auto list = [&](const Matrix& matrix, const QueryBlock& block, const std::byte** to) {
    for_each_row(block, [&](const Row& row) { to[row.index] = matrix.row(frame, row.in_q); });
    std::fill(to + block.rows, to + count, to[0]);
    return matrix.has_dense_rows() ? bytes_from_line_start(to[0], matrix.columns() * dtype_size(matrix.dtype())) : 0;
  };
  const int64_t bytes = std::max(list(y_, ending, work.upcoming_rows), list(q_, starting, work.upcoming_rows + count));
  return {work.upcoming_rows, work.upcoming_rows + count, count, bytes};
}

void AttentionCore::load_queries(const Frame& frame, const QueryBlock& block, const Work& work) const {
  const Segment& segment = *block.segment;
  const int64_t size = q_.columns();
  if (key_codes_) key_codes_.read(frame, block.kv_head * size, size, work.scales, work.zeros);
  for_each_row(block, [&](const Row& row) {
    const int64_t token = segment.first_token + row.token;
    const int64_t position = segment.keys - segment.tokens + row.token;
    Query& query = work.queries[row.index] = {position, visible(position, segment.keys)};
    if (slopes_) query.slope = slopes_.real(frame, row.head);
    if (mask_) {
      query.mask = mask_by_token_ ? mask_.row(frame, 0, token, row.head)
                                  : mask_.row(frame, segment.sequence, row.head, row.token);
    }

    const float* numbers = q_.read(frame, {row.in_q, 0, size}, work.spare_query);
    float scale = q_scale_ ? scale_ * q_scale_.real(frame, token) : scale_;
    if (key_codes_) {
      simd_.affine({.scale = std::exchange(scale, 1), .weight = work.scales}, numbers, work.spare_query, size);
      numbers = work.spare_query;
    }
    math_.place_query(numbers, scale, size, row.index % kGroupRows, query_group(work, row.index));
    if (!key_codes_.has_zeros()) return;
    double offset = 0;
    for (int64_t i = 0; i < size; ++i) offset -= static_cast<double>(numbers[i]) * work.zeros[i];
    query.offset = static_cast<float>(offset);
  });
  // Padding sees nothing, but its arithmetic would be slow on subnormal leftovers.
  for (int64_t row = block.rows; row < padded(block.rows); ++row) {
    work.queries[row] = {};
    std::fill_n(work.spare_query, size, 0.0F);
    math_.place_query(work.spare_query, 1, size, row % kGroupRows, query_group(work, row));
  }
}

void AttentionCore::clear(Partials totals, int64_t rows) const {
  const int64_t lanes = simd_.panel / 2;
  for (int64_t row = 0; row < rows; ++row) {
    std::fill_n(std::fill_n(totals.row(row), totals.width + lanes, 0.0F), lanes, -INFINITY);
  }
}

void AttentionCore::finish(const Frame& frame, const QueryBlock& block, const Work& work) const {
  const int64_t size = y_.columns();
  if (value_codes_) value_codes_.read(frame, block.kv_head * size, size, work.scales, work.zeros);
  for_each_row(block, [&](const Row& row) {
    const Partials total = work.totals.from(row.index);
    if (!value_codes_) return finish_row(frame, row.in_q, total);
    const Softmax softmax = math_.normalize(total, total.first, size);
    if (softmax.sum != 0) {
      simd_.binary(Binary::sub, total.first, work.zeros, total.first, size);
      simd_.binary(Binary::mul, total.first, work.scales, total.first, size);
    }
    write_row(frame, row.in_q, total.first, softmax);
  });
}

void AttentionCore::finish_row(const Frame& frame, int64_t row, Partials total) const {
  float* const y = y_.target(frame, {row, 0, y_.columns()}, total.first);
  write_row(frame, row, y, math_.normalize(total, y, y_.columns()));
}

void AttentionCore::write_row(const Frame& frame, int64_t row, const float* y, Softmax softmax) const {
  y_.write(frame, {row, 0, y_.columns()}, y);
  if (!lse_) return;
  const float lse = softmax.largest + std::log(softmax.sum);
  lse_.write(frame, {row, 0, 1}, &lse);
}

}  // namespace keel::host
