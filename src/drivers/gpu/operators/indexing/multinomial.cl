// Each row's weights lie under a tree of their sums, so that drawing or removing one does not visit the others.
// Level 0 is the weights, and a node has 16 children. The tree is [row, plane, node], with the levels from 1 in turn.
#include "uniforms.cl"

#define FAN 16

// A draw uses the first of these sums that is neither 0 nor infinite. The last plane has a bit for each weight of a
// node of level 1 that has been removed.
enum { INFINITE_ONES, PLAIN, SHRUNK, REMOVED };

typedef struct {
  Tensor probs;
  Tensor sums;
  i64 row;
  i64 count;
} Tree;

DEVICE i64 nodes_at(Tree tree, int level) { return ((greater(tree.count, 1) - 1) >> (4 * level)) + 1; }

DEVICE GLOBAL float* level_of(Tree tree, int plane, int level) {
  i64 first = 0;
  for (int below = 1; below < level; ++below) first += nodes_at(tree, below);
  return (GLOBAL float*)tree.sums.data + at3(tree.sums, tree.row, plane, first);
}

DEVICE GLOBAL u32* removed_under(Tree tree, i64 node) { return (GLOBAL u32*)level_of(tree, REMOVED, 1) + node; }

DEVICE void read_children(Tree tree, int plane, int level, i64 node, float* children) {
  const i64 first = node * FAN;
  if (level > 1) {
    GLOBAL const float* const below = level_of(tree, plane, level - 1) + first;
    const i64 count = nodes_at(tree, level - 1) - first;
    UNROLL for (int i = 0; i < FAN; ++i) children[i] = i < count ? below[i] : 0.0f;
    return;
  }
  const u32 removed = *removed_under(tree, node);
  UNROLL for (int i = 0; i < FAN; i += 8) {
    load8(tree.probs, at2(tree.probs, tree.row, first + i), tree.probs.stride[1], tree.count - first - i, children + i);
  }
  UNROLL for (int i = 0; i < FAN; ++i) {
    const float x = (removed >> i & 1) == 0 && children[i] > 0.0f ? children[i] : 0.0f;
    const float finite = x < INFINITY ? x * (plane == SHRUNK ? 0x1p-40f : 1.0f) : 0.0f;
    children[i] = plane != INFINITE_ONES ? finite : x == INFINITY ? 1.0f : 0.0f;
  }
}

DEVICE float sum_of_children(const float* children) {
  float sum = 0.0f;
  UNROLL for (int i = 0; i < FAN; ++i) sum += children[i];
  return sum;
}

DEVICE void sum_node(Tree tree, int level, i64 node) {
  for (int plane = 0; plane < REMOVED; ++plane) {
    float children[FAN];
    read_children(tree, plane, level, node, children);
    level_of(tree, plane, level)[node] = sum_of_children(children);
  }
}

DEVICE void sum_level(Work work, Tensor sums, Tensor probs, i64 rows, i64 count, i64 nodes, int level) {
  const Tree tree = {probs, sums, item_of(work) / nodes, count};
  if (tree.row >= rows) return;
  if (level == 1) *removed_under(tree, item_of(work) % nodes) = 0;
  sum_node(tree, level, item_of(work) % nodes);
}

// The root is above the last level that is stored.
DEVICE i64 draw_one(Tree tree, int levels, float u) {
  float children[FAN];
  float total = 0.0f;
  int plane = -1;
  while (!(total > 0.0f && total < INFINITY)) {
    if (++plane == REMOVED) return -1;
    read_children(tree, plane, levels + 1, 0, children);
    total = sum_of_children(children);
  }
  const float lift = total < 0x1p-64f ? 0x1p64f : 1.0f;  // A subnormal target would lose the bits of u.
  float target = u * (total * lift);
  i64 node = 0;
  for (int level = levels;; --level) {
    // Rounding may leave the target just out of reach, so it never turns to a child that weighs nothing.
    float running = 0.0f, before = 0.0f;
    int chosen = 0;
    UNROLL for (int i = 0; i < FAN; ++i) {
      if (children[i] > 0.0f && running <= target) {
        chosen = i;
        before = running;
      }
      running += children[i] * lift;
    }
    node = node * FAN + chosen;
    if (level == 0) return node;
    target -= before;
    read_children(tree, plane, level, node, children);
  }
}

// A lane makes `in_lane` draws in turn, and a row has `parts` such lanes from its draw `first` on.
DEVICE void draw_indices(Work work, Tensor index, Tensor sums, Tensor probs, Tensor given, Tensor rng, i64 seed,
                         i64 rows, i64 count, int levels, i64 first, i64 parts, i64 in_lane, bool removes,
                         Check check) {
  const Tree tree = {probs, sums, item_of(work) / parts, count};
  if (tree.row >= rows) return;
  first += item_of(work) % parts * in_lane;
  for (i64 draw = first; draw < first + in_lane; ++draw) {
    const i64 drawn = draw_one(tree, levels, uniform_of(given, rng, seed, tree.row, draw, check));
    ((GLOBAL i32*)index.data)[at2(index, tree.row, draw)] = (i32)drawn;
    if (!removes || drawn < 0) continue;
    // Sums are taken afresh, since subtracting a large weight would lose the small ones beside it.
    *removed_under(tree, drawn / FAN) |= 1u << (drawn % FAN);
    for (int level = 1; level <= levels; ++level) sum_node(tree, level, drawn >> (4 * level));
  }
}
