// topk_topp_sampling. Few candidates are sorted and many are dealt into bins, which gives the same bits.
#include <algorithm>
#include <cmath>

#include "drivers/gpu/operators/indexing/ranking.h"
#include "drivers/gpu/operators/indexing/uniforms.h"

namespace keel::gpu::indexing {
namespace {

class Sampler {
 public:
  Sampler(Steps& steps, const Node& node)
      : steps_(steps),
        node_(node),
        x_(steps.read(node["x"])),
        index_(steps.write(node["index"])),
        prob_(steps.write(node["prob"])),
        lines_(x_.size(0)),
        count_(x_.size(1)),
        listed_(node["top_index"] || node["top_logprobs"] ? node.integer("num_logprobs") : 0),
        logits_(node.text("input") == "logits") {}

  void plan() {
    const int64_t candidates = most_candidates();
    const int64_t known = std::min(listed_, candidates);
    // A lane that walks a short row is slower than bins for one row, but far cheaper for many.
    const bool is_short = count_ <= kBins && lines_ >= kManyLines;
    const bool uses_bins = candidates > kFewKeys && !is_short;
    if (uses_bins || listed_ > 0) rows_ = steps_.scratch(KEEL_I64, {lines_, kRowWords});
    Operand sorted;
    if (uses_bins) {
      draw_from_bins();
    } else if (candidates == 1 && count_ > kBins) {
      settle(survey({}), parts(), true);
    } else {
      sorted = first_keys(steps_, x_, candidates, Order::nan_last);
      settle(sorted, 0, true);
    }
    if (listed_ == 0) return;
    if (!sorted) sorted = first_keys(steps_, x_, known, Order::nan_last);
    run_items(
        steps_, {"sampling.cl", "list_likeliest"}, lines_ * listed_, moving(16 * lines_ * listed_),
        {steps_.write(node_["top_index"]), steps_.write(node_["top_logprobs"]), rows_, sorted, lines_, listed_, known});
  }

 private:
  static constexpr int64_t kBins = 1024;
  static constexpr int64_t kBinPlanes = 4;
  static constexpr int64_t kBinsSharedBytes = int64_t{17} * 1024;
  static constexpr int64_t kRowWords = 9;
  static constexpr int64_t kManyLines = 256;
  static constexpr int64_t kSurveyedInGroup = 4096;
  static constexpr int64_t kMostParts = 1024;
  static constexpr int64_t kDealtInGroup = 2048;

  // The most that top-k can leave of a row.
  [[nodiscard]] int64_t most_candidates() const {
    const bool is_greedy = logits_ && !node_["row_temperature"] && node_.real("temperature") == 0;
    const int64_t top_k = is_greedy ? 1 : node_["row_top_k"] ? 0 : node_.integer("top_k");
    return top_k > 0 ? std::min(top_k, count_) : count_;
  }

  [[nodiscard]] int64_t parts() const { return std::min(divide_up(count_, kSurveyedInGroup), kMostParts); }

  Operand survey(const Operand& bins) {
    const Operand found = steps_.scratch(KEEL_I64, {lines_, 2 * parts()});
    steps_.run({"sampling.cl", "survey_rows"}, lines_ * parts(), moving(x_.bytes()),
               {found, bins, x_, count_, parts(), logits_ ? -INFINITY : 0.0F});
    return found;
  }

  void settle(const Operand& found, int64_t surveyed_parts, bool draws) {
    const auto top_p = static_cast<uint64_t>(std::ldexp(node_.attrs().real("top_p"), 63));
    const auto input = [&](const char* port) { return steps_.read(node_[port]); };
    run_items(steps_, {"sampling.cl", "settle_rows", 64}, lines_, moving(2 * found.bytes()),
              {draws ? index_ : Operand(),
               draws ? prob_ : Operand(),
               rows_,
               found,
               input("row_top_k"),
               input("row_top_p"),
               input("row_temperature"),
               input("uniform"),
               input("rng"),
               lines_,
               count_,
               Hint{surveyed_parts},
               Hint{logits_},
               node_.real("temperature"),
               node_.integer("top_k"),
               top_p,
               node_.integer("seed"),
               check_row_value(steps_, "row_top_p", "0 to 1"),
               check_row_value(steps_, "row_temperature", "a finite 0 or more"),
               check_uniform(steps_)});
  }

  void draw_from_bins() {
    const auto kernel = [](const char* name) { return Kernel{"sampling_bins.cl", name, 256, kBinsSharedBytes}; };
    const Operand bins = steps_.scratch(KEEL_I32, {lines_, kBinPlanes * kBins});
    const Operand dealt = steps_.scratch(KEEL_I64, {lines_, count_});
    const int64_t tiles = divide_up(count_, kDealtInGroup);
    settle(survey(bins), parts(), false);
    steps_.run(kernel("tally_bins"), lines_ * tiles, moving(2 * x_.bytes()), {bins, rows_, x_, count_, tiles});
    steps_.run(kernel("deal_candidates"), lines_ * tiles, moving(x_.bytes() + dealt.bytes()),
               {dealt, bins, rows_, x_, count_, tiles});
    steps_.run(kernel("draw_from_bins"), lines_, moving(bins.bytes()), {index_, prob_, rows_, dealt, bins});
  }

  Steps& steps_;
  const Node& node_;
  Operand x_;
  Operand index_;
  Operand prob_;
  int64_t lines_;
  int64_t count_;
  int64_t listed_;
  bool logits_;
  Operand rows_;  // A Row of sampling_row.cl for each, if a later kernel needs it.
};

}  // namespace

void plan_topk_topp_sampling(Steps& steps, const Node& node) { Sampler(steps, node).plan(); }

}  // namespace keel::gpu::indexing
