// The arithmetic of attention over one stretch of keys.
//
// Scores and weighed values each come in two forms that give the same bits. The plain one reads keys and values where
// they lie, which suits a few queries. The packed one reads them from panels, which many queries repay.
#pragma once

#include <array>
#include <span>

#include "base/layout.h"
#include "drivers/host/simd/simd.h"

namespace keel::host {

inline constexpr int64_t kStretch = 128;                // In keys. It is also the floats between rows of scores.
inline constexpr int64_t kPackedRows = 6;               // The packed forms work on whole strips of this many queries.
inline constexpr int64_t kGroupRows = 4 * kPackedRows;  // The queries whose scores are held at once.
inline constexpr int64_t kListSlack = 8;

struct KeyRange {
  int64_t first;
  int64_t end;

  [[nodiscard]] int64_t count() const { return end - first; }
};

// Keys that are neighbours in a tensor of [outer, position, head, channel].
struct KeyRun {
  int64_t outer;
  int64_t position;
  int64_t count;
};

// One row of f32, f16, bf16 or i8 for each key, at any alignment.
struct KeyRows {
  const std::byte* const* at;
  keel_dtype dtype;
  int64_t width;  // In channels: whole vectors, and at least one.
};

// Rows that are needed next. Arithmetic asks memory for them at an even pace, since a burst of requests stalls it, and
// a gap leaves memory idle.
class Lookahead {
 public:
  Lookahead() = default;
  // Two lists of `count` rows, of `bytes` each. They may be the same list.
  Lookahead(const std::byte* const* a, const std::byte* const* b, int64_t count, int64_t bytes) : bytes_(bytes) {
    if (a == b) {
      b += count / 2;
      count -= count / 2;
    }
    rows_ = bytes > 0 ? divide_up(count, kStreams / 2) : 0;
    for (int stream = 0; stream < kStreams; ++stream) {
      streams_[stream] = (stream % 2 == 0 ? a : b) + std::min(stream / 2 * rows_, count - rows_);
    }
  }

  void spread_over(int64_t steps) { pace_ = rows_ * divide_up(bytes_, kLineBytes) * kOneLine / steps + 1; }

  // For each so many steps of arithmetic.
  [[gnu::always_inline]] void fetch(int64_t steps) {
    int64_t owed = owed_ + pace_ * steps;
    for (; owed > 0 && row_ < rows_; owed -= kOneLine) fetch_lines();
    owed_ = owed;
  }

  void fetch_rest() {
    while (row_ < rows_) fetch_lines();
  }

 private:
  static constexpr int kStreams = 8;  // Reading at several places keeps more of memory busy.
  static constexpr int64_t kOneLine = 1 << 20;

  [[gnu::always_inline]] void fetch_lines() {
#pragma GCC unroll 8
    for (int stream = 0; stream < kStreams; ++stream) __builtin_prefetch(streams_[stream][row_] + offset_);
    offset_ += kLineBytes;
    if (offset_ < bytes_) return;
    offset_ = 0;
    ++row_;
  }

  std::array<const std::byte* const*, kStreams> streams_{};
  int64_t bytes_ = 0;
  int64_t rows_ = 0;  // In each stream.
  int64_t row_ = 0;
  int64_t offset_ = 0;
  int64_t pace_ = 0;
  int64_t owed_ = 0;
};

// What changes one query's scores, in this order.
struct ScoreChanges {
  float offset = 0;
  float softcap = 0;
  float least;
  float greatest;
  float slope = 0;
  float position = 0;  // The query's, counted from the stretch's first key.
  bool sqrt_distance = false;
  const std::byte* mask = nullptr;  // Dense, from the first key that is changed.
  keel_dtype mask_dtype = KEEL_DTYPE_NONE;
};

// Queries' results over some keys, with weights p = e^(score − max). A row has Σ p·v in `width` floats, then one
// vector whose lanes add up to Σ p, then one that is filled with the max.
struct Partials {
  float* first;
  int64_t width;  // Whole vectors.
  int64_t stride;

  [[nodiscard]] float* row(int64_t index) const { return first + index * stride; }
  [[nodiscard]] Partials from(int64_t index) const { return {row(index), width, stride}; }
};

struct Softmax {
  float largest;
  float sum;
};

// For each row, y = Σ weight·part or y += Σ weight·part, over the parts in order. Those whose lse is −∞ are left out.
struct Mixture {
  struct Part {
    const std::byte* rows;
    const float* lse;  // One for each row.
    const float* weights;
  };

  std::span<const Part> parts;
  keel_dtype dtype;
  int64_t part_stride;  // In bytes.
  int64_t rows;
  int64_t width;
  float* y;
  int64_t y_stride;
  bool accumulate;
};

// The steps of arithmetic that a stretch takes, as they are told to a Lookahead.
struct StepCounts {
  int64_t scores;
  int64_t rest;
};

// Queries come in groups of at most kGroupRows, and are as wide as the keys. A range for scores is of whole vectors.
struct Attention {
  // Lists the addresses of one head's rows. It may spoil up to kListSlack entries after them.
  void (*list)(const std::byte* head, int64_t outer_stride, int64_t stride, std::span<const KeyRun> runs,
               const std::byte** to);
  StepCounts (*count_steps)(int64_t rows, int64_t keys, int64_t key_width, int64_t value_width, bool packed);

  // Makes a group of each query times its scale, in the layout that both forms read.
  void (*place_queries)(const float* const* queries, const float* scales, int64_t rows, int64_t size, float* group);
  void (*score)(const float* queries, int64_t rows, const KeyRows& keys, KeyRange range, float* scores,
                Lookahead& ahead);
  void (*pack_keys)(const KeyRows& keys, KeyRange range, float* panels);
  void (*score_packed)(const float* queries, int64_t rows, const float* panels, int64_t width, KeyRange range,
                       float* scores, Lookahead& ahead);

  void (*change)(const ScoreChanges& changes, KeyRange range, float* scores);
  // Turns scores into weights, which are 0 outside what each row has `seen`. Fills all of `partials` but Σ p·v.
  void (*exponentiate)(float* scores, int64_t rows, const KeyRange* seen, KeyRange range, Partials partials,
                       Lookahead& ahead);

  // Both fill in Σ p·v, and say whether any of the values may be NaN or infinite.
  bool (*weigh)(const float* weights, int64_t rows, const KeyRows& values, KeyRange range, Partials partials,
                Lookahead& ahead);
  void (*pack_values)(const KeyRows& values, KeyRange range, float* panels);
  bool (*weigh_packed)(const float* weights, int64_t rows, const float* panels, KeyRange range, Partials partials,
                       Lookahead& ahead);

  // Extends `totals` by keys that come after theirs.
  void (*merge)(Partials totals, Partials next, int64_t rows);
  // y = Σ p·v / Σ p, or zeros if there is no weight. It takes at most a group, and each `y` may be its row itself.
  void (*normalize)(Partials totals, int64_t rows, int64_t count, float* const* y, Softmax* softmaxes);

  void (*mix)(const Mixture& mixture);
};

const Attention& attention_of(const Simd& simd);

}  // namespace keel::host
