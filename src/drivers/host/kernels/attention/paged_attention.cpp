#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/attention_kernel.h"
#include "drivers/host/kernels/lengths.h"

namespace keel::host {
namespace {

class PagedAttention final : public AttentionKernel {
 public:
  explicit PagedAttention(const Node& node)
      : AttentionKernel(node, {{"k_cache", "v_cache"}},
                        {.segments = std::min(node["kv_lens"].size(0), node["q"].size(0)),
                         .tokens = node["q_lens"] ? node["q"].size(0) : 1,
                         .keys = node["block_table"].size(1) * node["k_cache"].size(1)}),
        tokens_(node["q"].size(0)),
        cache_blocks_(node["k_cache"].size(0)),
        block_size_(node["k_cache"].size(1)),
        table_(node.matrix("block_table", 1)),
        kv_lens_(node.list("kv_lens")),
        q_lens_(node.list("q_lens")) {}

 private:
  void list_segments(const Frame& frame) const override {
    const auto add_sequence = [&](int64_t sequence, int64_t first_token, int64_t tokens) {
      const int64_t keys = checked_length(frame, kv_lens_, "kv_lens", sequence, table_.columns() * block_size_,
                                          "keys that 'block_table' has room for");
      add(frame, {sequence, first_token, tokens, keys});
    };
    if (q_lens_) return for_each_sequence(frame, q_lens_, "q_lens", tokens_, add_sequence);
    for (int64_t sequence = 0; sequence < tokens_; ++sequence) add_sequence(sequence, sequence, 1);
  }

  int64_t find_keys(const Frame& frame, const Segment& segment, KeyRange keys, KeyRun* runs) const override {
    const int64_t first_entry = keys.first / block_size_;
    int64_t entry = first_entry;
    for (int64_t left = keys.count(), position = keys.first % block_size_; left > 0; ++entry, position = 0) {
      const int64_t block = table_.integer(frame, segment.sequence, entry);
      if (block < 0 || block >= cache_blocks_) refuse_block(block, segment.sequence, entry);
      const int64_t count = std::min(block_size_ - position, left);
      *runs++ = {block, position, count};
      left -= count;
    }
    return entry - first_entry;
  }

  [[noreturn]] void refuse_block(int64_t block, int64_t sequence, int64_t entry) const {
    fail(KEEL_OUT_OF_RANGE, "'block_table': expected one of the cache's {} blocks, got {} at [{}, {}]", cache_blocks_,
         block, sequence, entry);
  }

  int64_t tokens_;
  int64_t cache_blocks_;
  int64_t block_size_;
  Matrix table_;
  Matrix kv_lens_;
  Matrix q_lens_;
};

}  // namespace

std::unique_ptr<Kernel> make_paged_attention(const Node& node) { return std::make_unique<PagedAttention>(node); }

}  // namespace keel::host
