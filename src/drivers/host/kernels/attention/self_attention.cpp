#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/attention_kernel.h"
#include "drivers/host/kernels/lengths.h"

namespace keel::host {
namespace {

// Sequences that are padded to one length.
class PaddedAttention final : public AttentionKernel {
 public:
  explicit PaddedAttention(const Node& node)
      : AttentionKernel(node, {{"k", "v"}},
                        {.segments = (node["q_lens"] ? 2 : 1) * node["q"].size(0),
                         .tokens = node["q"].size(1),
                         .keys = node["k"].size(1)}),
        sequences_(node["q"].size(0)),
        tokens_(node["q"].size(1)),
        keys_(node["k"].size(1)),
        q_lens_(node.list("q_lens")),
        kv_lens_(node.list("kv_lens")) {}

 private:
  void list_segments(const Frame& frame) const override {
    for (int64_t sequence = 0; sequence < sequences_; ++sequence) {
      const int64_t tokens =
          q_lens_ ? checked_length(frame, q_lens_, "q_lens", sequence, tokens_, "tokens of 'q'") : tokens_;
      const int64_t keys =
          kv_lens_ ? checked_length(frame, kv_lens_, "kv_lens", sequence, keys_, "keys of 'k'") : keys_;
      add(frame, {sequence, sequence * tokens_, tokens, keys});
      add(frame, {sequence, sequence * tokens_ + tokens, tokens_ - tokens, 0});  // Padding sees nothing.
    }
  }

  int64_t find_keys(const Frame& /*frame*/, const Segment& segment, KeyRange keys, KeyRun* runs) const override {
    *runs = {segment.sequence, keys.first, keys.count()};
    return 1;
  }

  int64_t sequences_;
  int64_t tokens_;
  int64_t keys_;
  Matrix q_lens_;
  Matrix kv_lens_;
};

// Sequences that lie end to end. A segment's origin is its first key.
class PackedAttention final : public AttentionKernel {
 public:
  explicit PackedAttention(const Node& node)
      : AttentionKernel(node, {{"k", "v"}},
                        {.segments = std::min(node["q_lens"].size(0), node["q"].size(0)),
                         .tokens = node["q"].size(0),
                         .keys = node["k"].size(0)}),
        tokens_(node["q"].size(0)),
        keys_(node["k"].size(0)),
        mask_tokens_(mask_covers(node["mask"], 2)),
        mask_keys_(mask_covers(node["mask"], 1)),
        q_lens_(node.list("q_lens")),
        kv_lens_(node.list("kv_lens")) {}

 private:
  // Along one of its axes, counted from the end.
  static int64_t mask_covers(const Operand& mask, int32_t back) {
    return mask && mask.rank() >= back && mask.size(-back) != 1 ? mask.size(-back) : INT64_MAX;
  }

  void list_segments(const Frame& frame) const override {
    int64_t first_key = 0;
    for_each_sequence(frame, q_lens_, "q_lens", tokens_, [&](int64_t sequence, int64_t first_token, int64_t tokens) {
      const int64_t keys =
          checked_length(frame, kv_lens_, "kv_lens", sequence, keys_ - first_key, "keys of 'k' that are left");
      if (tokens > 0 && (tokens > mask_tokens_ || keys > mask_keys_)) {
        fail(KEEL_OUT_OF_RANGE, "'mask': expected room for the {} 'q_lens' and {} 'kv_lens' of sequence {}", tokens,
             keys, sequence);
      }
      add(frame, {sequence, first_token, tokens, keys, first_key});
      first_key += keys;
    });
    if (first_key != keys_)
      fail(KEEL_OUT_OF_RANGE, "'kv_lens': expected lengths that sum to {}, got {}", keys_, first_key);
  }

  int64_t find_keys(const Frame& /*frame*/, const Segment& segment, KeyRange keys, KeyRun* runs) const override {
    *runs = {0, segment.origin + keys.first, keys.count()};
    return 1;
  }

  int64_t tokens_;
  int64_t keys_;
  int64_t mask_tokens_;
  int64_t mask_keys_;
  Matrix q_lens_;
  Matrix kv_lens_;
};

}  // namespace

std::unique_ptr<Kernel> make_self_attention(const Node& node) {
  if (node["q"].rank() == 3) return std::make_unique<PackedAttention>(node);
  return std::make_unique<PaddedAttention>(node);
}

}  // namespace keel::host
