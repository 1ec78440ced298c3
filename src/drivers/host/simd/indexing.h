// Copying, folding, scanning and ranking elements.
#pragma once

#include <bit>
#include <cmath>

#include "drivers/host/simd/simd.h"

namespace keel::host {

// The strides of a plane, in bytes.
struct PlaneStrides {
  int64_t row;
  int64_t column;
};

// Rows and columns of elements to copy, at any alignment.
struct PlaneCopy {
  int64_t element_size;  // 1, 2, 4 or 8.
  int64_t rows;
  int64_t columns;
  PlaneStrides from;
  PlaneStrides to;
  Reach reach = Reach::near;
};

// An extreme is NaN if any element is.
enum class Fold : uint8_t { sum, max, min };

// Evenly spaced rows of dense elements, at any alignment. They are f32, or for a sum also f16 or bf16.
struct FoldBlock {
  keel_dtype dtype;
  const std::byte* first;
  int64_t stride;  // In bytes.
  int64_t rows;
  int64_t columns;
};
inline constexpr int64_t kWidestFold = 1024;

// A scan of floats sums groups of this many in f32, and carries the groups' total in f64.
inline constexpr int64_t kScanGroup = 4;

// Which floats come first. Ties go to the lower index, and −0 ties with 0.
struct RankOrder {
  bool smallest_first = false;
  bool nan_first = false;
};

// A float and its index in one number, which is larger the earlier it comes. The float is negated for `smallest_first`.
using RankEntry = int64_t;
inline constexpr int32_t kLastNanKey = INT32_MIN;
// Arrays that are sorted or sifted have room for this many more elements, so that they can end on a whole vector.
inline constexpr int64_t kRankSlack = 16;

// Turns a float's bits into an integer that orders as the float does, and back.
constexpr int32_t flip_negative(int32_t bits) { return bits ^ (bits >> 31 & INT32_MAX); }
constexpr int32_t key_of(RankEntry entry) { return static_cast<int32_t>(entry >> 32); }
constexpr float value_of(RankEntry entry) { return std::bit_cast<float>(flip_negative(key_of(entry))); }
constexpr int32_t index_of(RankEntry entry) { return ~static_cast<int32_t>(entry); }

// How a sampler's inputs become weights. NaN always becomes 0.
struct Weighting {
  enum class Kind : uint8_t {
    finite,       // x·scale, if x is positive and finite.
    exponential,  // exp((x − shift)·scale), for x at most `shift`.
    infinite,     // 1 if x is ∞.
  };
  Kind kind;
  float scale = 1;
  float shift = 0;
};

// How positive weights lie around a pivot.
struct Tally {
  float mass_above;
  int64_t above;
  int64_t equal;
};

struct Indexing {
  void (*copy)(const PlaneCopy& plane, const std::byte* from, std::byte* to);
  // Copies `count` bytes from each of `from` to the same entry of `to`.
  void (*copy_listed)(const std::byte* const* from, std::byte* const* to, int64_t rows, int64_t count, Reach reach);

  // One result for each row, or for each of at most kWidestFold columns. Nothing that is folded may be empty. A line
  // gives the same bits either way.
  void (*fold_along)(Fold op, const FoldBlock& block, float* y);
  void (*fold_across)(Fold op, const FoldBlock& block, float* y);
  // Where x is a new extreme, or the first NaN, it goes into `best` and `step` goes into `where`.
  void (*track_extremes)(Fold op, const float* x, int32_t step, float* best, int32_t* where, int64_t width);
  // y = Σ weights[i]·rows[i] in order, after what y holds if `accumulate`.
  void (*weighted_sum)(const float* const* rows, const float* weights, int64_t count, bool accumulate, float* y,
                       int64_t width);

  // Running sums of f32, i32 or i64. Each line has 8 bytes of carry, which start as zeros.
  // Only a line's last call may end within a group.
  void (*scan_along)(keel_dtype dtype, const void* x, void* y, int64_t count, void* carry);
  // One group of rows, or the fewer that end the lines.
  void (*scan_across)(keel_dtype dtype, const void* const* x, void* const* y, int64_t rows, void* carries,
                      int64_t width);

  // The largest number of each column, after negating for `smallest_first`. `columns` is a multiple of kRankSlack.
  void (*column_bests)(RankOrder order, const float* x, int64_t rows, int64_t columns, float* bests);
  // Makes entries of the elements that are NaN or, after negating, at least `bound`, and counts them.
  int64_t (*collect)(RankOrder order, const float* x, int64_t count, int64_t first_index, float bound,
                     RankEntry* entries);
  // Takes time in the square of `count`, and no branches.
  void (*sort_few)(const RankEntry* entries, int64_t count, RankEntry* sorted);

  // Gives the sum of the weights.
  float (*weigh)(const Weighting& weighting, const float* x, float* weights, int64_t count);
  Tally (*tally)(const float* weights, int64_t count, float pivot);
  // Keeps the weights strictly between `low`, which is 0 or more, and `high`, and counts them.
  int64_t (*sift)(const float* weights, int64_t count, float low, float high, float* kept);
};

const Indexing& indexing_of(const Simd& simd);

}  // namespace keel::host
