#include "drivers/host/kernels/attention/attention_block.h"

#include <cmath>

namespace keel::host {
namespace {

// Rows of a cache lie apart, in blocks that may be anywhere, so the processor cannot guess which comes next.
void prefetch_rows(const Frame& frame, const Matrix& matrix, std::span<const int64_t> rows) {
  if (!matrix.has_dense_rows()) return;
  const int64_t bytes = matrix.columns() * dtype_size(matrix.dtype());
  for (const int64_t row : rows) {
    if (row < 0) continue;
    const std::byte* const first = matrix.row(frame, row);
    for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(first + at);
  }
}

std::span<const int64_t> part_of(std::span<const int64_t> rows, size_t first, size_t count) {
  return first < rows.size() ? rows.subspan(first, std::min(count, rows.size() - first)) : rows.first(0);
}

}  // namespace

BlockAttention::BlockAttention(const Node& node, const char* keys, const char* values)
    : simd_(node.simd()),
      heads_(node["q"].size(-2)),
      group_(heads_ > 0 ? heads_ / node[keys].size(-2) : 1),
      value_floats_(round_up(node[values].size(-1), simd_.panel)),
      window_(node.attrs().integer("window")),
      causal_(node.attrs().integer("causal") != 0),
      sqrt_alibi_(node.attrs().text("alibi") == "sqrt"),
      scale_(node.real("scale")),
      softcap_(node.real("softcap")),
      clamp_min_(node.real("clamp_min")),
      clamp_max_(node.real("clamp_max")),
      q_(node.matrix("q", -1)),
      k_(node.matrix(keys, -1)),
      v_(node.matrix(values, -1)),
      y_(node.matrix("y", -1)),
      lse_(node.list("lse")),
      q_scale_(node.list("q_scale")),
      slopes_(node.list("alibi_slopes")) {
  if (scale_ == 0) scale_ = static_cast<float>(1 / std::sqrt(static_cast<double>(q_.columns())));
  if (const Operand mask = node["mask"]) {
    const int64_t scores[] = {node["q"].size(0), heads_,
                              mask.rank() > 0 && mask.size(-1) != 1 ? mask.size(-1) : INT32_MAX};
    mask_ = {simd_, mask.stretched(scores), 2};
  }
  adjusted_ = softcap_ > 0 || clamp_min_ > -INFINITY || clamp_max_ < INFINITY || mask_ || slopes_;
}

int64_t BlockAttention::work_floats(int64_t rows) const {
  const int64_t per_channel = checked_product({rows + 2 * simd_.panel, k_.columns() + 16});
  return std::min(per_channel, KEEL_MAX_TENSOR_BYTES) + (rows + value_floats_) * kStretch;
}

BlockAttention::Work BlockAttention::work_in(float* memory, int64_t rows) const {
  float* const values = memory + rows * kStretch;
  float* const keys = values + value_floats_ * kStretch;
  return {.queries = keys + 2 * simd_.panel * k_.columns(), .keys = keys, .scores = memory, .values = values};
}

BlockAttention::KeyRange BlockAttention::visible(const QueryBlock& block) const {
  const int64_t end = causal_ ? std::max<int64_t>(block.first_position + block.tokens, 0) : block.kv_len;
  const bool windowed = window_ > 0 && block.first_position >= window_;
  return {windowed ? block.first_position - window_ + 1 : 0, end};
}

void BlockAttention::load_queries(const Frame& frame, const QueryBlock& block, const Work& work) const {
  const int64_t size = q_.columns();
  for (int64_t row = 0; row < block.tokens * group_; ++row) {
    float* const query = work.queries + row * size;
    const float scale = q_scale_ ? scale_ * q_scale_.real(frame, block.first_token + row / group_) : scale_;
    simd_.affine({.scale = scale}, q_.read(frame, {query_row(block, row), 0, size}, query), query, size);
  }
}

void BlockAttention::score(const Frame& frame, int64_t queries, std::span<const int64_t> rows, const Work& work) const {
  const int64_t size = k_.columns();
  const int64_t width = simd_.panel;
  float* const spare = work.keys + width * size;
  prefetch_rows(frame, k_, part_of(rows, 0, width));
  for (int64_t first = 0; first < std::ssize(rows); first += width) {
    prefetch_rows(frame, k_, part_of(rows, first + width, width));
    const float* keys[kWidestPanel];
    for (int64_t i = 0; i < width; ++i) {
      const int64_t row = first + i < std::ssize(rows) ? rows[first + i] : -1;
      // A hidden key's score is overwritten, so any readable floats will do for it.
      keys[i] = row < 0 ? work.queries : k_.read(frame, {row, 0, size}, spare + i * size);
    }
    products_of(simd_).transpose(keys, size, work.keys);
    prefetch_rows(frame, v_, part_of(rows, first, width));
    products_of(simd_).multiply({.a = work.queries,
                                 .a_stride = size,
                                 .rows = queries,
                                 .depth = size,
                                 .b = reinterpret_cast<const std::byte*>(work.keys),
                                 .b_dtype = KEEL_F32,
                                 .b_row_bytes = width * int64_t{sizeof(float)},
                                 .panels = 1,
                                 .c = work.scores + first,
                                 .c_stride = kStretch});
  }
}

// `scores` are those of the query in row `query` of q, for `keys`.
void BlockAttention::adjust(const Frame& frame, int64_t query, int64_t position, Span keys, float* scores) const {
  if (softcap_ > 0) {
    simd_.affine({.scale = 1 / softcap_}, scores, scores, keys.count);
    simd_.unary(Unary::tanh, 1, scores, scores, keys.count);
    simd_.affine({.scale = softcap_}, scores, scores, keys.count);
  }
  if (clamp_min_ > -INFINITY || clamp_max_ < INFINITY) {
    for (int64_t i = 0; i < keys.count; ++i) scores[i] = std::clamp(scores[i], clamp_min_, clamp_max_);
  }
  if (slopes_) {
    const float slope = slopes_.real(frame, query % heads_);
    for (int64_t i = 0; i < keys.count; ++i) {
      const auto distance = static_cast<float>(std::abs(position - keys.first - i));
      scores[i] -= slope * (sqrt_alibi_ ? std::sqrt(distance) : distance);
    }
  }
  if (!mask_) return;
  alignas(64) float spare[kStretch];
  keys.row = query;
  if (mask_.dtype() == KEEL_BOOL) {
    const std::byte* const kept = mask_.read_bytes(frame, keys, spare);
    for (int64_t i = 0; i < keys.count; ++i) scores[i] = kept[i] != std::byte{0} ? scores[i] : -INFINITY;
  } else {
    const float* const added = mask_.read(frame, keys, spare);
    for (int64_t i = 0; i < keys.count; ++i) scores[i] = added[i] == -INFINITY ? -INFINITY : scores[i] + added[i];
  }
}

void BlockAttention::attend(const Frame& frame, const QueryBlock& block, int64_t first_key,
                            std::span<const int64_t> rows, const Work& work, float* partials) const {
  const int64_t queries = block.tokens * group_;
  const int64_t count = std::ssize(rows);
  const int64_t padded = round_up(count, simd_.panel);
  score(frame, queries, rows, work);
  for (int64_t token = 0, row = 0; token < block.tokens; ++token) {
    const int64_t position = block.first_position + token;
    const KeyRange seen = visible({.tokens = 1, .first_position = position, .kv_len = block.kv_len});
    const int64_t end = std::clamp<int64_t>(seen.end - first_key, 0, count);
    const int64_t first = std::clamp<int64_t>(seen.first - first_key, 0, end);
    for (int64_t head = 0; head < group_; ++head, ++row) {
      float* const scores = work.scores + row * kStretch;
      std::fill(scores, scores + first, -INFINITY);
      std::fill(scores + end, scores + padded, -INFINITY);
      if (adjusted_)
        adjust(frame, query_row(block, row), position, {0, first_key + first, end - first}, scores + first);
      float* const fields = partials + row * partial_floats() + value_floats_;
      const float largest = fields[kMaxScore] = simd_.maximum(scores, padded);
      fields[kWeightSum] = simd_.exp_sum(scores, largest == -INFINITY ? 0 : largest, scores, padded);
    }
  }
  weigh_values(frame, queries, rows, work, partials);
}

void BlockAttention::weigh_values(const Frame& frame, int64_t queries, std::span<const int64_t> rows, const Work& work,
                                  float* partials) const {
  const auto weigh = [&](int64_t first, int64_t count, std::span<const int64_t> values) {
    v_.copy_rows(frame, values, work.values, value_floats_);
    products_of(simd_).multiply({.a = work.scores + first * kStretch,
                                 .a_stride = kStretch,
                                 .rows = count,
                                 .depth = std::ssize(rows),
                                 .b = reinterpret_cast<const std::byte*>(work.values),
                                 .b_dtype = KEEL_F32,
                                 .b_row_bytes = value_floats_ * int64_t{sizeof(float)},
                                 .b_panel_bytes = simd_.panel * int64_t{sizeof(float)},
                                 .panels = value_floats_ / simd_.panel,
                                 .c = partials + first * partial_floats(),
                                 .c_stride = partial_floats()});
  };
  weigh(0, queries, rows);

  // A hidden value that is NaN or infinite spoils the sum even at weight 0. Such a row is redone without those.
  for (int64_t query = 0; query < queries; ++query) {
    if (!simd_.has_nan(partials + query * partial_floats(), value_floats_)) continue;
    std::array<int64_t, kStretch> weighed{};
    for (size_t i = 0; i < rows.size(); ++i) weighed[i] = work.scores[query * kStretch + i] != 0 ? rows[i] : -1;
    weigh(query, 1, std::span(weighed).first(rows.size()));
  }
}

void BlockAttention::clear(float* partial) const {
  std::fill_n(partial, partial_floats(), 0.0F);
  partial[value_floats_ + kMaxScore] = -INFINITY;
}

void BlockAttention::merge(float* total, const float* partial) const {
  float* const sofar = total + value_floats_;
  const float* const next = partial + value_floats_;
  if (next[kWeightSum] == 0) return;
  const bool rises = next[kMaxScore] > sofar[kMaxScore];
  const float fade = sofar[kWeightSum] == 0 ? 0 : std::exp(-std::abs(next[kMaxScore] - sofar[kMaxScore]));
  const float old_scale = rises ? fade : 1;
  const float new_scale = rises ? 1 : fade;
  simd_.blend(total, old_scale, partial, new_scale, total, value_floats_);
  sofar[kWeightSum] = sofar[kWeightSum] * old_scale + next[kWeightSum] * new_scale;
  if (rises) sofar[kMaxScore] = next[kMaxScore];
}

void BlockAttention::finish(const Frame& frame, const QueryBlock& block, int64_t row, float* total) const {
  const float* const fields = total + value_floats_;
  const Span span{query_row(block, row), 0, y_.columns()};
  float* const y = y_.target(frame, span, total);
  simd_.affine({.scale = fields[kWeightSum] == 0 ? 0 : 1 / fields[kWeightSum]}, total, y, span.count);
  y_.write(frame, span, y);
  if (!lse_) return;
  const float lse = fields[kMaxScore] + std::log(fields[kWeightSum]);
  lse_.write(frame, {span.row, 0, 1}, &lse);
}

}  // namespace keel::host
