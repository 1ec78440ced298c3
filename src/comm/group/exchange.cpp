#include "comm/group/exchange.h"

#include <algorithm>

#include "base/collective.h"
#include "base/fixed_text.h"
#include "base/layout.h"
#include "base/stable_hash.h"

namespace keel::comm {
namespace {

// Below these, each rank reads all of every source: a second pass would cost more than it saves. Between two ranks it
// saves only arithmetic.
constexpr int64_t kTwoPassBytes = 8 << 10;
constexpr int64_t kPairsTwoPassBytes = 1 << 20;

class Planner {
 public:
  Planner(const Post& post, const keel_collective& collective)
      : call_(collective), own_(post.rank()), ranks_(post.size()), element_(dtype_size(collective.dtype)) {}

  [[nodiscard]] std::vector<Pass> passes() const {
    switch (call_.pattern) {
      case KEEL_PATTERN_BARRIER:
        return {{.out = same({}), .in = same({}), .is_common = true}};
      case KEEL_PATTERN_BROADCAST: {
        Pass pass{.out = same(own_ == call_.root ? whole() : Range{}), .in = same({}), .is_common = true};
        pass.in[call_.root] = whole();
        return {pass};
      }
      case KEEL_PATTERN_ALL_GATHER:
        return {{.out = same(whole()), .in = end_to_end(nullptr), .is_common = true}};
      case KEEL_PATTERN_ALL_REDUCE:
        return all_reduce();
      case KEEL_PATTERN_REDUCE_SCATTER:
        return {{.out = parts(), .in = same({0, parts()[own_].bytes}), .combines = true}};
      default:
        return {{.out = parts(), .in = end_to_end(call_.receive_counts), .is_unequal = call_.part_counts != nullptr}};
    }
  }

  void check() const {
    if (call_.pattern < 0 || call_.pattern > KEEL_PATTERN_ALL_TO_ALL)
      refuse("no pattern is numbered {}", call_.pattern);
    if (call_.pattern == KEEL_PATTERN_BARRIER) return;
    if (!is_dtype(call_.dtype) || (combines() && call_.dtype == KEEL_BOOL)) {
      refuse("a collective cannot take the type {}", call_.dtype);
    }
    if (combines() && (call_.reduction < 0 || call_.reduction > KEEL_REDUCE_MAX)) {
      refuse("no reduction is numbered {}", call_.reduction);
    }
    if (call_.pattern == KEEL_PATTERN_BROADCAST && (call_.root < 0 || call_.root >= ranks_)) {
      refuse("'root': expected one of the {} ranks, got {}", ranks_, call_.root);
    }
    const bool needs_receive_counts = has_parts() && call_.pattern == KEEL_PATTERN_ALL_TO_ALL;
    if ((has_parts() && !call_.part_offsets) || needs_receive_counts != (call_.receive_counts != nullptr)) {
      refuse("a collective has only some of its arrays");
    }
    if (needs_receive_counts && call_.receive_counts[own_] != call_.part_counts[own_]) {
      refuse("a rank would send itself {} elements and receive {}", call_.part_counts[own_],
             call_.receive_counts[own_]);
    }
  }

 private:
  [[nodiscard]] bool combines() const {
    return call_.pattern == KEEL_PATTERN_ALL_REDUCE || call_.pattern == KEEL_PATTERN_REDUCE_SCATTER;
  }
  [[nodiscard]] bool has_parts() const { return call_.pattern >= KEEL_PATTERN_REDUCE_SCATTER && call_.part_counts; }

  [[nodiscard]] int64_t bytes(int64_t count) const {
    if (count < 0 || count > KEEL_MAX_TENSOR_BYTES / element_) refuse("a collective cannot take {} elements", count);
    return count * element_;
  }
  [[nodiscard]] Range whole() const { return {0, bytes(call_.count)}; }
  [[nodiscard]] std::vector<Range> same(Range range) const { return std::vector(ranks_, range); }

  // With no `counts`, each has the collective's own.
  [[nodiscard]] std::vector<Range> end_to_end(const int64_t* counts) const {
    std::vector<Range> ranges(ranks_);
    for (int64_t rank = 0, offset = 0; rank < ranks_; offset += ranges[rank++].bytes) {
      ranges[rank] = {offset, bytes(counts ? counts[rank] : call_.count)};
    }
    return ranges;
  }

  [[nodiscard]] std::vector<Range> parts() const {
    std::vector<Range> ranges = end_to_end(call_.part_counts);
    for (int32_t rank = 0; rank < ranks_ && has_parts(); ++rank) ranges[rank].offset = bytes(call_.part_offsets[rank]);
    return ranges;
  }

  [[nodiscard]] std::vector<Pass> all_reduce() const {
    const int64_t total = whole().bytes;
    if (ranks_ == 1 || total < (ranks_ == 2 ? kPairsTwoPassBytes : kTwoPassBytes)) {
      return {{.out = same(whole()), .in = same(whole()), .is_common = true, .combines = true}};
    }
    const int64_t share = round_up(divide_up(total, ranks_), 64);
    std::vector<Range> shares(ranks_);
    for (int32_t rank = 0; rank < ranks_; ++rank) {
      const int64_t offset = std::min(rank * share, total);
      shares[rank] = {offset, std::min(share, total - offset)};
    }
    return {{.out = shares, .in = same(shares[own_]), .combines = true},
            {.out = same(shares[own_]), .in = shares, .is_common = true, .reads_target = true}};
  }

  const keel_collective& call_;
  int32_t own_;
  int32_t ranks_;
  int64_t element_;
};

std::string_view first_item(std::string_view text) { return text.substr(0, text.find(", ")); }

}  // namespace

Exchange::Exchange(const Post& post, const keel_collective& collective)
    : reduction(collective.reduction), dtype(collective.dtype) {
  const Planner planner(post, collective);
  planner.check();
  passes = planner.passes();
  for (Pass& pass : passes) {
    pass.piece = pass.is_common ? post.sizes().common : post.sizes().personal;
    for (int32_t rank = 0; rank < post.size(); ++rank) {
      if (rank != post.rank()) pass.most_out = std::max(pass.most_out, pass.out[rank].bytes);
      if (pass.is_unequal) {
        balance += stable_hash(format("{} {} {}", post.rank(), rank, pass.out[rank].bytes)) -
                   stable_hash(format("{} {} {}", rank, post.rank(), pass.in[rank].bytes));
      }
      pass.most_in = std::max(pass.most_in, pass.in[rank].bytes);
      if (!pass.reads_target) source_bytes = std::max(source_bytes, pass.out[rank].offset + pass.out[rank].bytes);
      target_bytes = std::max(target_bytes, pass.in[rank].offset + pass.in[rank].bytes);
    }
  }
  text = whole_description(collective, post.size());
  signature = stable_hash(text);
  text.resize(shortened(text, kTextBytes - 1).size());
}

std::string describe_disagreement(int32_t rank, std::string_view text, int32_t other, std::string_view others_text) {
  // Both say the same.
  if (other < rank) {
    std::swap(rank, other);
    std::swap(text, others_text);
  }
  const std::string_view name = first_item(text);
  if (name != first_item(others_text)) {
    return format("ranks disagree: rank {} calls {}, and rank {} calls {}", rank, name, other, first_item(others_text));
  }
  while (first_item(text) == first_item(others_text)) {
    if (text.empty()) return format("ranks {} and {} disagree on the counts of {}", rank, other, name);
    for (std::string_view* rest : {&text, &others_text}) {
      rest->remove_prefix(std::min(first_item(*rest).size() + 2, rest->size()));
    }
  }
  const auto item = [](std::string_view rest) { return rest.empty() ? "nothing more" : first_item(rest); };
  return format("ranks disagree on {}: rank {} has {}, and rank {} has {}", name, rank, item(text), other,
                item(others_text));
}

}  // namespace keel::comm
