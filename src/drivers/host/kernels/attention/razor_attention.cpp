// The queries in one block of a tile see the same keys: a band of each tile, and then the text. Those are their
// segment's keys, so the hidden ones are never read. A segment's origin is its block's number, or kText.
#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/attention/attention_kernel.h"

namespace keel::host {
namespace {

constexpr int64_t kText = -1;

struct Pattern {
  explicit Pattern(AttrView attrs)
      : tile_len(attrs.integer("tile_len")),
        q_tiles(attrs.integer("q_tiles")),
        kv_tiles(attrs.integer("kv_tiles")),
        pre_tokens(attrs.integer("pre_tokens")),
        next_tokens(attrs.integer("next_tokens")),
        block(attrs.integer("block")) {}

  [[nodiscard]] int64_t tile_blocks() const { return divide_up(tile_len, block); }

  // What the queries in a block see of each tile.
  [[nodiscard]] KeyRange band(int64_t number) const {
    const int64_t end = std::min(number * block + next_tokens, tile_len);
    return {std::clamp<int64_t>((number + 1) * block - pre_tokens, 0, end), end};
  }

  int64_t tile_len;
  int64_t q_tiles;
  int64_t kv_tiles;
  int64_t pre_tokens;
  int64_t next_tokens;
  int64_t block;
};

class RazorAttention final : public AttentionKernel {
 public:
  RazorAttention(const Node& node, const Pattern& pattern)
      : AttentionKernel(node, {{"k", "v"}},
                        {.segments = node["q"].size(0) * (pattern.q_tiles * pattern.tile_blocks() + 1),
                         .tokens = node["q"].size(1),
                         .keys = node["k"].size(1)}),
        pattern_(pattern),
        sequences_(node["q"].size(0)),
        tokens_(node["q"].size(1)),
        keys_(node["k"].size(1)) {}

 private:
  void list_segments(const Frame& frame) const override {
    const int64_t tiled_tokens = pattern_.q_tiles * pattern_.tile_len;
    for (int64_t sequence = 0; sequence < sequences_; ++sequence) {
      add(frame, {sequence, sequence * tokens_ + tiled_tokens, tokens_ - tiled_tokens, keys_, kText});
      // Blocks that see the same keys are listed together.
      for (int64_t index = 0; index < pattern_.tile_blocks() * pattern_.q_tiles; ++index) {
        const int64_t number = index / pattern_.q_tiles;
        const int64_t first = number * pattern_.block;
        const KeyRange band = pattern_.band(number);
        add(frame, {sequence, sequence * tokens_ + index % pattern_.q_tiles * pattern_.tile_len + first,
                    std::min(pattern_.block, pattern_.tile_len - first),
                    keys_ - pattern_.kv_tiles * (pattern_.tile_len - band.count()), number});
      }
    }
  }

  int64_t find_keys(const Frame& /*frame*/, const Segment& segment, KeyRange keys, KeyRun* runs) const override {
    int64_t count = 0;
    for (int64_t key = keys.first; key < keys.end; key += runs[count++].count) {
      runs[count] = run_from(segment, key);
      runs[count].count = std::min(runs[count].count, keys.end - key);
    }
    return count;
  }

  // It may go on past the last key.
  [[nodiscard]] KeyRun run_from(const Segment& segment, int64_t key) const {
    const KeyRange band = segment.origin == kText ? KeyRange{} : pattern_.band(segment.origin);
    if (band.count() == 0 || key >= pattern_.kv_tiles * band.count())
      return {segment.sequence, keys_ - segment.keys + key, kStretch};
    const int64_t place = band.first + key % band.count();
    return {segment.sequence, key / band.count() * pattern_.tile_len + place, band.end - place};
  }

  Pattern pattern_;
  int64_t sequences_;
  int64_t tokens_;
  int64_t keys_;
};

}  // namespace

std::unique_ptr<Kernel> make_razor_attention(const Node& node) {
  return std::make_unique<RazorAttention>(node, Pattern(node.attrs()));
}

}  // namespace keel::host
