// What the makers of attention share with each other, and with a device's own shortcuts.
#pragma once

#include "drivers/gpu/steps.h"

namespace keel::gpu {

// Queries, cut into segments that each see their own keys: see segments.cl.
struct Attention {
  // Readies the operands of self_attention or paged_attention, or those that another operator has of them.
  Attention(Steps& steps, const Node& node);

  [[nodiscard]] int64_t tokens() const { return q.size(0); }
  [[nodiscard]] int64_t heads() const { return q.size(1); }
  [[nodiscard]] int64_t kv_heads() const { return k.size(2); }
  [[nodiscard]] int64_t sharing() const { return heads() / kv_heads(); }
  // Tiles of so many rows have this many slots between them, for each key head.
  [[nodiscard]] int64_t slots(int64_t tile_rows) const { return tokens() * sharing() / tile_rows + sequences; }
  // The lengths are not known, so this supposes that a cache is far from full.
  [[nodiscard]] Cost cost() const;

  // Adds the step that fills `segments` from the node's lengths.
  void list_sequences(Steps& steps, const Node& node);
  [[nodiscard]] Check known_block(Steps& steps) const;

  Operand q;  // [T, Hq, D].
  Operand k;  // [sources or blocks, keys, Hkv, D].
  Operand v;
  Operand y;
  Operand lse;
  Operand table;
  Operand segments;
  Operand members;    // If it is there, a segment's tokens are places in this list.
  int64_t sequences;  // How many segments there are.
  int64_t most_keys;  // In one segment.
  bool causal = false;
  int64_t window = 0;
  float scale;
};

// How a sequence's lengths can be wrong.
struct LengthChecks {
  LengthChecks(Steps& steps, const Node& node, const Attention& job);

  Check q_length;
  Check q_sum;
  Check kv_length;
};

// A rope and the reshape_and_cache after it, as rotation.cl can fuse them.
struct TurnedKeys {
  static bool matches(const Wiring& wiring, size_t rope);
  static bool suits(const Node& rope, const Node& cache);
  TurnedKeys(Steps& steps, const Node& rope, const Node& cache);

  // Adds the step. Outputs that are absent are not computed.
  void write(Steps& steps, const Operand& q_out, const Operand& k_out) const;
  [[nodiscard]] int64_t room() const { return k_cache.size(0) * k_cache.size(1); }

  Operand q;
  Operand k;
  Operand v;
  Operand cos;
  Operand sin;
  Operand slots;
  Operand k_cache;
  Operand v_cache;
  Check known_slot;
};

void plan_attention(Steps& steps, const Node& node);
void plan_razor_attention(Steps& steps, const Node& node);
void plan_relay_attention(Steps& steps, const Node& node);
void plan_fa_update(Steps& steps, const Node& node);
void plan_reshape_and_cache(Steps& steps, const Node& node);

}  // namespace keel::gpu
