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
          .spare_queries = take(kGroupRows * key_width_),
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
    total += round_up(floats, kLineBytes / sizeof(float));
    return nullptr;
  });
  return total;
}

AttentionCore::Work AttentionCore::work_in(float* memory, int64_t rows) const {
  return lay_out(rows, [&](int64_t floats) {
    return std::exchange(memory, memory + round_up(floats, kLineBytes / sizeof(float)));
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

Lookahead AttentionCore::changeover(const Frame& frame, const QueryBlock* ending, const QueryBlock* starting,
                                    const Work& work) const {
  const std::byte** end = work.upcoming_rows;
  int64_t bytes = 0;
  const auto list = [&](const Matrix& matrix, const QueryBlock* block) {
    if (!block || !matrix.has_dense_rows() || matrix.columns() == 0) return;
    for_each_row(*block, [&](const Row& row) { *end++ = matrix.row(frame, row.in_q); });
    bytes = std::max(bytes, bytes_from_line_start(end[-1], matrix.columns() * dtype_size(matrix.dtype())));
  };
  list(y_, ending);
  list(q_, starting);
  return {work.upcoming_rows, work.upcoming_rows, end - work.upcoming_rows, bytes};
}

void AttentionCore::load_queries(const Frame& frame, const QueryBlock& block, const Work& work) const {
  if (key_codes_) key_codes_.read(frame, block.kv_head * q_.columns(), q_.columns(), work.scales, work.zeros);
  for (int64_t first = 0; first < block.rows; first += kGroupRows)
    load_group(frame, block.group_at(first), work, first);
  std::fill(work.queries + block.rows, work.queries + padded(block.rows), Query{});
}

void AttentionCore::load_group(const Frame& frame, const QueryBlock& group, const Work& work, int64_t first) const {
  const Segment segment = *group.segment;
  const int64_t size = q_.columns();
  const float* numbers[kGroupRows];
  float scales[kGroupRows];
  for_each_row(group, [&](const Row& row) {
    const int64_t token = segment.first_token + row.token;
    const int64_t position = segment.keys - segment.tokens + row.token;
    Query& query = work.queries[first + row.index] = {position, visible(position, segment.keys)};
    if (slopes_) query.slope = slopes_.real(frame, row.head);
    if (mask_) {
      query.mask = mask_by_token_ ? mask_.row(frame, 0, token, row.head)
                                  : mask_.row(frame, segment.sequence, row.head, row.token);
    }

    float* const spare = work.spare_queries + row.index * key_width_;
    numbers[row.index] = q_.read(frame, {row.in_q, 0, size}, spare);
    scales[row.index] = q_scale_ ? scale_ * q_scale_.real(frame, token) : scale_;
    if (!key_codes_) return;
    simd_.affine({.scale = std::exchange(scales[row.index], 1), .weight = work.scales},
                 std::exchange(numbers[row.index], spare), spare, size);
    if (!key_codes_.has_zeros()) return;
    double offset = 0;
    for (int64_t i = 0; i < size; ++i) offset -= static_cast<double>(spare[i]) * work.zeros[i];
    query.offset = static_cast<float>(offset);
  });
  // Padding sees nothing, but its arithmetic would be slow on subnormal leftovers.
  const int64_t rows = padded(first + group.rows) - first;
  std::fill(numbers + group.rows, numbers + rows, numbers[0]);
  std::fill(scales + group.rows, scales + rows, 0.0F);
  math_.place_queries(numbers, scales, rows, size, work.scaled_queries + first * key_width_);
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
  for (int64_t first = 0; first < block.rows; first += kGroupRows) {
    finish_group(frame, block.group_at(first), work, work.totals.from(first));
  }
}

void AttentionCore::finish_group(const Frame& frame, const QueryBlock& group, const Work& work, Partials totals) const {
  const int64_t size = y_.columns();
  float* y[kGroupRows] = {};
  Softmax softmaxes[kGroupRows];
  bool all_in_place = true;
  for_each_row(group, [&](const Row& row) {
    y[row.index] = y_.target(frame, {row.in_q, 0, size}, totals.row(row.index));
    all_in_place &= y[row.index] != totals.row(row.index);
  });
  math_.normalize(totals, group.rows, size, y, softmaxes);
  if (all_in_place && !value_codes_ && !lse_) return;
  for_each_row(group, [&](const Row& row) {
    if (value_codes_ && softmaxes[row.index].sum != 0) {
      simd_.binary(Binary::sub, y[row.index], work.zeros, y[row.index], size);
      simd_.binary(Binary::mul, y[row.index], work.scales, y[row.index], size);
    }
    write_row(frame, row.in_q, y[row.index], softmaxes[row.index]);
  });
}

void AttentionCore::finish_row(const Frame& frame, int64_t row, Partials total) const {
  float* const y = y_.target(frame, {row, 0, y_.columns()}, total.first);
  Softmax softmax{};
  math_.normalize(total, 1, y_.columns(), &y, &softmax);
  write_row(frame, row, y, softmax);
}

void AttentionCore::write_row(const Frame& frame, int64_t row, const float* y, Softmax softmax) const {
  y_.write(frame, {row, 0, y_.columns()}, y);
  if (!lse_) return;
  const float lse = softmax.largest + std::log(softmax.sum);
  lse_.write(frame, {row, 0, 1}, &lse);
}

}  // namespace keel::host
