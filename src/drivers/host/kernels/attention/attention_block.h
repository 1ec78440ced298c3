// Attention of a few queries over one stretch of keys, and the merging of such results.
//
// A stretch is kStretch keys, counted from the start of the sequence. Each gives a partial result that depends on
// nothing but its keys and the query, and partials are merged in order. So a query gets the same bits whether it is
// decoded alone, with its stretches spread over threads, or is one of a long prompt.
#pragma once

#include "drivers/host/node.h"
#include "drivers/host/simd/products.h"

namespace keel::host {

inline constexpr int64_t kStretch = 128;

// Neighbouring queries of one sequence, for the query heads that share one key head. Its rows are (token, head).
struct QueryBlock {
  int64_t first_token;
  int64_t tokens;
  int64_t first_position;
  int64_t kv_len;
  int64_t kv_head;
};

// A partial result is a row of floats: Σ p·v, padded to whole panels, and then these. The weights p are e^(s − max).
enum PartialField : uint8_t { kMaxScore, kWeightSum };

class BlockAttention {
 public:
  // A thread's working memory.
  struct Work {
    float* queries;
    float* keys;  // A panel, and then room to widen its keys.
    float* scores;
    float* values;
  };

  BlockAttention(const Node& node, const char* keys, const char* values);

  [[nodiscard]] int64_t group() const { return group_; }
  [[nodiscard]] int64_t partial_floats() const { return value_floats_ + 16; }
  [[nodiscard]] int64_t multiplies_per_row() const { return kStretch * (k_.columns() + value_floats_ + 16); }
  [[nodiscard]] int64_t work_floats(int64_t rows) const;
  [[nodiscard]] Work work_in(float* memory, int64_t rows) const;

  // The keys that any of a block's queries may see: from `first` up to `end`.
  struct KeyRange {
    int64_t first;
    int64_t end;
  };
  [[nodiscard]] KeyRange visible(const QueryBlock& block) const;

  void load_queries(const Frame& frame, const QueryBlock& block, const Work& work) const;
  // `rows[i]` is the row, in the key and value tensors, of the stretch's key `i`; or -1 if no query may see it.
  void attend(const Frame& frame, const QueryBlock& block, int64_t first_key, std::span<const int64_t> rows,
              const Work& work, float* partials) const;

  void clear(float* partial) const;
  void merge(float* total, const float* partial) const;
  // Writes y and lse for one row of a block, and spoils `total`.
  void finish(const Frame& frame, const QueryBlock& block, int64_t row, float* total) const;

 private:
  [[nodiscard]] int64_t query_row(const QueryBlock& block, int64_t row) const {
    return (block.first_token + row / group_) * heads_ + block.kv_head * group_ + row % group_;
  }
  void score(const Frame& frame, int64_t queries, std::span<const int64_t> rows, const Work& work) const;
  void adjust(const Frame& frame, int64_t query, int64_t position, Span keys, float* scores) const;
  void weigh_values(const Frame& frame, int64_t queries, std::span<const int64_t> rows, const Work& work,
                    float* partials) const;

  const Simd& simd_;
  int64_t heads_;
  int64_t group_;
  int64_t value_floats_;
  int64_t window_;
  bool causal_;
  bool adjusted_;  // Some option changes scores.
  bool sqrt_alibi_;
  float scale_;
  float softcap_;
  float clamp_min_;
  float clamp_max_;
  Matrix q_;
  Matrix k_;
  Matrix v_;
  Matrix y_;
  Matrix lse_;
  Matrix q_scale_;
  Matrix mask_;
  Matrix slopes_;
};

}  // namespace keel::host
