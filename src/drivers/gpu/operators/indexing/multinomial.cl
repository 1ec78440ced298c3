// Each row's weights lie under a tree of their sums, so that drawing or removing one does not visit the others.
// Level 0 is a copy of the weights, and a node has 16 children. The sums are [row, plane, node], from level 1 up.
#include "octets.cl"
#include "uniforms.cl"

#define FAN 16

// A draw uses the first of these sums that is neither 0 nor infinite.
enum { INFINITE_ONES, PLAIN, SHRUNK, PLANES };

typedef struct {
  Tensor weights;
  Tensor sums;
  i64 row;
  i64 count;
} Tree;

DEVICE i64 nodes_at(Tree tree, int level) { return ((tree.count + (tree.count == 0) - 1) >> (4 * level)) + 1; }

DEVICE GLOBAL float* level_of(Tree tree, int plane, int level) {
  if (level == 0) return (GLOBAL float*)tree.weights.data + at1(tree.weights, tree.row);
  i64 first = 0;
  for (int below = 1; below < level; ++below) first += nodes_at(tree, below);
  return (GLOBAL float*)tree.sums.data + at2(tree.sums, tree.row, plane) + first;
}

DEVICE float in_plane(int plane, float weight) {
  if (plane == INFINITE_ONES) return weight == INFINITY ? 1.0f : 0.0f;
  return weight > 0.0f && weight < INFINITY ? weight * (plane == SHRUNK ? 0x1p-40f : 1.0f) : 0.0f;
}

DEVICE void read_children(Tree tree, int plane, int level, i64 node, float* children) {
  GLOBAL const float* const below = level_of(tree, plane, level - 1) + node * FAN;
  const int last = (int)lesser(nodes_at(tree, level - 1) - node * FAN, FAN) - 1;
  EACH for (int i = 0; i < FAN; ++i) {
    const float child = below[i < last ? i : last];
    children[i] = i > last ? 0.0f : level == 1 ? in_plane(plane, child) : child;
  }
}

DEVICE float sum_of_children(const float* children) {
  float sum = 0.0f;
  EACH for (int i = 0; i < FAN; ++i) sum += children[i];
  return sum;
}

DEVICE void sum_node(Tree tree, int level, i64 node) {
  for (int plane = 0; plane < PLANES; ++plane) {
    float children[FAN];
    read_children(tree, plane, level, node, children);
    level_of(tree, plane, level)[node] = sum_of_children(children);
  }
}

// Level 1 also makes the copy, whose rows are a whole number of nodes long.
DEVICE void sum_level(Work work, Tensor sums, Tensor weights, Tensor probs, i64 rows, i64 count, i64 nodes, int level) {
  const Tree tree = {weights, sums, item_of(work) / nodes, count};
  const i64 node = item_of(work) % nodes;
  if (tree.row >= rows) return;
  for (i64 first = node * FAN; level == 1 && first < (node + 1) * FAN; first += 8) {
    const Octet octet = fetch8(probs, at2(probs, tree.row, first), probs.stride[1], count - first);
    EACH for (int i = 0; i < 8; ++i) level_of(tree, 0, 0)[first + i] = value_in(&octet, probs.dtype, i);
  }
  sum_node(tree, level, node);
}

// The root is above the last level that is stored.
DEVICE i64 draw_one(Tree tree, int levels, float u) {
  float children[FAN];
  float total = 0.0f;
  int plane = -1;
  while (!(total > 0.0f && total < INFINITY)) {
    if (++plane == PLANES) return -1;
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
    EACH for (int i = 0; i < FAN; ++i) {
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
DEVICE void draw_indices(Work work, Tensor index, Tensor sums, Tensor weights, Tensor given, Tensor rng, i64 seed,
                         i64 rows, i64 count, int levels, i64 first, i64 parts, i64 in_lane, bool removes,
                         Check check) {
  const Tree tree = {weights, sums, item_of(work) / parts, count};
  if (tree.row >= rows) return;
  first += item_of(work) % parts * in_lane;
  for (i64 draw = first; draw < first + in_lane; ++draw) {
    const i64 drawn = draw_one(tree, levels, uniform_of(given, rng, seed, tree.row, draw, check));
    ((GLOBAL i32*)index.data)[at2(index, tree.row, draw)] = (i32)drawn;
    if (!removes || drawn < 0) continue;
    // Sums are taken afresh, since subtracting a large weight would lose the small ones beside it.
    level_of(tree, 0, 0)[drawn] = 0.0f;
    for (int level = 1; level <= levels; ++level) sum_node(tree, level, drawn >> (4 * level));
  }
}
