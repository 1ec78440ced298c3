// A group's queries are one segment over its prefix, which is thus read once, and each is also a segment over its own
// keys. A last phase merges each query's two results.
#include "base/error.h"
#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/attention_kernel.h"

namespace keel::host {
namespace {

enum Part : uint8_t { kPrefix, kOwn, kParts };

class RelayAttention final : public AttentionKernel {
 public:
  explicit RelayAttention(const Node& node)
      : AttentionKernel(node, {{"shared_k", "shared_v"}, {"k", "v"}},
                        {.segments = kParts * node["q"].size(0),
                         .tokens = node["q"].size(0),
                         .keys = std::max(node["k"].size(1), node["shared_k"].size(1))}),
        own_keys_(node["k"].size(1)),
        shared_keys_(node["shared_k"].size(1)),
        rows_(node["q"].size(0) * node["q"].size(1)),
        kv_lens_(node.list("kv_lens")),
        group_(node.list("group")),
        shared_lens_(node.list("shared_lens")),
        merges_(Grid::of_whole_rows(rows_, kParts * core().partial_floats(), Grid::kCheap)),
        groups_(reserve<int64_t>(group_.rows())),
        members_(reserve<int64_t>(group_.rows())),
        results_(reserve<float>(checked_product({rows_, kParts, core().partial_floats()}))) {}

  [[nodiscard]] int64_t tiles(const Frame& frame, int64_t phase) const override {
    return is_last(frame, phase) ? merges_.tiles() : AttentionKernel::tiles(frame, phase);
  }

  void run(const Frame& frame, Tile tile) const override {
    if (!is_last(frame, tile.phase)) return AttentionKernel::run(frame, tile);
    merges_.for_each_span(tile.index, [&](Span span) {
      core().merge(result(frame, span.row, kPrefix), result(frame, span.row, kOwn), 1);
      core().finish_row(frame, span.row, result(frame, span.row, kPrefix));
    });
  }

 private:
  [[nodiscard]] bool is_last(const Frame& frame, int64_t phase) const { return phase > 0 && phase == phases(frame); }

  [[nodiscard]] Partials result(const Frame& frame, int64_t row, int32_t part) const {
    return core().partials_at(results_.in(frame)).from(row * kParts + part);
  }

  [[nodiscard]] int64_t prefix_keys(const Frame& frame, int64_t group) const {
    return checked_length(frame, shared_lens_, "shared_lens", group, shared_keys_, "keys of 'shared_k'");
  }

  void list_segments(const Frame& frame) const override {
    for (int64_t group = 0; group < shared_lens_.rows(); ++group) (void)prefix_keys(frame, group);  // Even if unused.
    const std::span members(members_.in(frame), group_.rows());
    int64_t* const groups = groups_.in(frame);
    for (int64_t sequence = 0; sequence < group_.rows(); ++sequence) {
      members[sequence] = sequence;
      groups[sequence] = group_.integer(frame, sequence);
      if (groups[sequence] < -1 || groups[sequence] >= shared_lens_.rows()) {
        fail(KEEL_OUT_OF_RANGE, "'group': expected -1 or one of the {} prefixes, got {} for sequence {}",
             shared_lens_.rows(), groups[sequence], sequence);
      }
    }
    const auto group_of = [&](int64_t sequence) { return groups[sequence]; };
    std::ranges::sort(members, {}, group_of);
    for (auto first = members.begin(); first != members.end();) {
      const int64_t group = groups[*first];
      const auto end = std::ranges::upper_bound(first, members.end(), group, {}, group_of);
      const int64_t keys = group < 0 ? 0 : prefix_keys(frame, group);
      add(frame, {group, first - members.begin(), end - first, keys, 0, kPrefix, members.data()});
      first = end;
    }
    for (int64_t sequence = 0; sequence < group_.rows(); ++sequence) {
      const int64_t keys = checked_length(frame, kv_lens_, "kv_lens", sequence, own_keys_, "keys of 'k'");
      add(frame, {sequence, sequence, 1, keys, 0, kOwn});
    }
  }

  int64_t find_keys(const Frame& /*frame*/, const Segment& segment, KeyRange keys, KeyRun* runs) const override {
    *runs = {segment.sequence, keys.first, keys.count()};
    return 1;
  }

  void deliver(const Frame& frame, const QueryBlock& block, const AttentionCore::Work& work) const override {
    core().for_each_row(block, [&](const AttentionCore::Row& row) {
      const Partials kept = result(frame, row.in_q, block.segment->source);
      std::copy_n(work.totals.row(row.index), kept.stride, kept.first);
    });
  }

  int64_t own_keys_;
  int64_t shared_keys_;
  int64_t rows_;
  Matrix kv_lens_;
  Matrix group_;
  Matrix shared_lens_;
  Grid merges_;
  Scratch<int64_t> groups_;
  Scratch<int64_t> members_;  // The sequences, in order of group.
  Scratch<float> results_;
};

}  // namespace

std::unique_ptr<Kernel> make_relay_attention(const Node& node) { return std::make_unique<RelayAttention>(node); }

}  // namespace keel::host
