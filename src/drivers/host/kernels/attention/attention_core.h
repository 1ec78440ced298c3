// Attention of a block of queries over one stretch of keys, which every attention operator is made of.
//
// A stretch is kStretch keys, counted from the start of the sequence. Each gives a partial result that depends on
// nothing but its keys and the query, and partials are merged in order. So a query gets the same bits whether it is
// decoded alone, with its stretches spread over threads, or is one of a long prompt.
//
// i8 codes go through the products as they are. Their scales and zeros are applied to the query and to the result.
#pragma once

#include "drivers/host/kernels/attention/channel_codes.h"
#include "drivers/host/kernels/attention/strided_rows.h"
#include "drivers/host/simd/attention.h"

namespace keel::host {

// Queries that attend over one list of keys. Their positions end where the keys do.
struct Segment {
  int64_t sequence;
  int64_t first_token;
  int64_t tokens;
  int64_t keys;
  int64_t origin = 0;                   // For the operator, to find the keys by.
  int32_t source = 0;                   // Which of the operator's tensors hold them.
  const int64_t* token_list = nullptr;  // If tokens are not neighbours, then `first_token` is a place in this.
};

// Some of a segment's rows for one key head. The rows are its (token, query head) pairs, with heads the faster.
struct QueryBlock {
  const Segment* segment;
  int64_t kv_head;
  int64_t first_row;
  int64_t rows;

  // Its rows from `first` on, as far as a group goes.
  [[nodiscard]] QueryBlock group_at(int64_t first) const {
    return {segment, kv_head, first_row + first, std::min(kGroupRows, rows - first)};
  }
};

struct KeySource {
  HeadRows keys;
  HeadRows values;
};

// Where a stretch's keys and values are.
struct Stretch {
  const KeySource* source;
  int64_t first_key;
  KeyRange present;  // The rest are hidden from the whole block, and have no address.
  std::array<const std::byte*, kStretch + kListSlack> keys;
  std::array<const std::byte*, kStretch + kListSlack> values;

  [[nodiscard]] Lookahead lookahead() const;
};

// What a stretch's arithmetic fetches for the work after it.
struct Upcoming {
  Lookahead keys;
  Lookahead queries;  // And where results go.
};

class AttentionCore {
 public:
  static constexpr int64_t kMostRows = 40 * kPackedRows;

  struct Query {
    int64_t position;
    KeyRange seen;
    const std::byte* mask;
    float slope;
    float offset;  // Of its scores, from the keys' zeros.
  };

  // A thread's working memory.
  struct Work {
    Query* queries;
    const std::byte** upcoming_rows;
    float* scaled_queries;
    float* spare_queries;
    float* scores;
    float* scales;
    float* zeros;
    float* staged_keys;
    float* staged_values;
    float* key_panels;
    float* value_panels;
    Partials partials;
    Partials totals;
  };

  // `sources` have as many heads and channels as `k` and `v`.
  AttentionCore(const Node& node, const Operand& k, const Operand& v, std::span<const KeySource> sources);

  [[nodiscard]] const Attention& math() const { return math_; }
  [[nodiscard]] int64_t group() const { return group_; }
  [[nodiscard]] int64_t multiplies_per_row() const { return kStretch * (key_width_ + value_width_); }
  // Whether this many rows repay packing the keys.
  [[nodiscard]] static bool packs(int64_t rows) { return rows >= 3 * kPackedRows; }
  // The partial results that a block of this many rows needs room for.
  [[nodiscard]] static int64_t padded(int64_t rows) { return packs(rows) ? round_up(rows, kPackedRows) : rows; }
  [[nodiscard]] int64_t partial_floats() const { return value_width_ + simd_.panel; }
  [[nodiscard]] Partials partials_at(float* first) const { return {first, value_width_, partial_floats()}; }
  // Both are for blocks of at most `rows`.
  [[nodiscard]] int64_t work_floats(int64_t rows) const;
  [[nodiscard]] Work work_in(float* memory, int64_t rows) const;

  // The keys that any of a block's queries may see.
  [[nodiscard]] KeyRange visible(const QueryBlock& block) const;

  void load_queries(const Frame& frame, const QueryBlock& block, const Work& work) const;
  // Sets `results`, or with `extend` merges into them. Spoils `stretch`.
  void attend(int64_t rows, Stretch& stretch, Upcoming& upcoming, const Work& work, Partials results,
              bool extend) const;

  void clear(Partials totals, int64_t rows) const;
  void merge(Partials totals, Partials next, int64_t rows) const { math_.merge(totals, next, rows); }

  struct Row {
    int64_t index;  // In its block.
    int64_t token;  // In its segment.
    int64_t head;
    int64_t in_q;  // And in y.
  };
  template <class Body>
  void for_each_row(const QueryBlock& block, Body&& body) const {
    const Segment& segment = *block.segment;
    int64_t token = block.first_row / group_;
    int64_t member = block.first_row % group_;
    for (int64_t index = 0; index < block.rows; ++index) {
      const int64_t place = segment.first_token + token;
      const int64_t head = block.kv_head * group_ + member;
      body(Row{index, token, head, (segment.token_list ? segment.token_list[place] : place) * heads_ + head});
      if (++member < group_) continue;
      member = 0;
      ++token;
    }
  }

  // For the results of one block and the queries of another. Either may be null.
  [[nodiscard]] Lookahead changeover(const Frame& frame, const QueryBlock* ending, const QueryBlock* starting,
                                     const Work& work) const;

  // Writes y and lse for a block from `work.totals`, and spoils those.
  void finish(const Frame& frame, const QueryBlock& block, const Work& work) const;
  // The same for one row of floats.
  void finish_row(const Frame& frame, int64_t row, Partials total) const;

 private:
  template <class Take>
  Work lay_out(int64_t rows, Take take) const;
  [[nodiscard]] KeyRange visible(int64_t position, int64_t keys) const;
  [[nodiscard]] KeyRange unmasked(const Query& query, int64_t first_key, KeyRange seen) const;
  KeyRange find_seen(const Stretch& stretch, std::span<const Query> queries, KeyRange* seen) const;
  void change_scores(const Query& query, int64_t first_key, KeyRange seen, float* scores) const;
  void load_group(const Frame& frame, const QueryBlock& group, const Work& work, int64_t first) const;
  void finish_group(const Frame& frame, const QueryBlock& group, const Work& work, Partials totals) const;
  void set_pace(Upcoming& upcoming, int64_t rows, int64_t keys) const;
  void reweigh(float* weights, const KeyRows& values, KeyRange range, Partials partial) const;
  void write_row(const Frame& frame, int64_t row, const float* y, Softmax softmax) const;

  const Simd& simd_;
  const Attention& math_;
  int64_t heads_;
  int64_t group_;
  int64_t key_width_;
  int64_t value_width_;
  int64_t staged_key_floats_ = 0;
  int64_t staged_value_floats_ = 0;
  int64_t window_;
  bool causal_;
  bool mask_by_token_;
  bool changes_scores_;
  float scale_;
  ScoreChanges changes_;
  Matrix q_;
  Matrix y_;
  Matrix lse_;
  Matrix q_scale_;
  Matrix slopes_;
  StridedRows mask_;
  ChannelCodes key_codes_;
  ChannelCodes value_codes_;
};

}  // namespace keel::host
