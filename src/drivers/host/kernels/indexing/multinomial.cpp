#include <cfloat>
#include <utility>

#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/uniforms.h"
#include "drivers/host/kernels/indexing/weights.h"

namespace keel::host {
namespace {

constexpr int64_t kWeighedPerTile = 65536;
constexpr int64_t kDrawCost = 256;  // In weights that are summed.

// Weights under a binary tree of their sums, so that drawing or removing one does not visit the others.
class SumTree {
 public:
  static constexpr int64_t kLeaf = 128;
  static int64_t leaves_for(int64_t count) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(count, kLeaf)));
  }

  // Node 1 is the root, and node n has the children 2n and 2n + 1.
  SumTree(const Indexing& indexing, float* weights, int64_t count, double* nodes)
      : indexing_(indexing), weights_(weights), count_(count), leaves_(leaves_for(count)), nodes_(nodes) {}

  void fill(const Weighting& weighting, const float* x) {
    for (int64_t leaf = 0; leaf < leaves_; ++leaf) weigh_leaf(weighting, x, leaf);
    for (int64_t node = leaves_ - 1; node > 0; --node) add_children(node);
  }

  [[nodiscard]] bool is_empty() const { return nodes_[1] == 0; }

  // Rounding may leave the target just out of reach, so it never turns to a part that weighs nothing.
  [[nodiscard]] int64_t draw(double u) const {
    double target = u * nodes_[1];
    int64_t node = 1;
    while (node < leaves_) {
      node *= 2;
      if (target >= nodes_[node] && nodes_[node + 1] > 0) target -= nodes_[node++];
    }
    const int64_t first = (node - leaves_) * kLeaf;
    const int64_t last = std::min(first + kLeaf, count_) - 1;
    int64_t at = first;
    for (double sum = weights_[at]; sum <= target && at < last;) sum += weights_[++at];
    while (weights_[at] == 0) --at;
    return at;
  }

  // Sums are taken afresh, since subtracting a large weight would lose the small ones beside it.
  void remove(int64_t index) {
    weights_[index] = 0;
    weigh_leaf({Weighting::Kind::finite}, weights_, index / kLeaf);
    for (int64_t node = (leaves_ + index / kLeaf) / 2; node > 0; node /= 2) add_children(node);
  }

 private:
  void weigh_leaf(const Weighting& weighting, const float* x, int64_t leaf) {
    const int64_t first = leaf * kLeaf;
    nodes_[leaves_ + leaf] =
        first < count_ ? indexing_.weigh(weighting, x + first, weights_ + first, std::min(kLeaf, count_ - first)) : 0;
  }
  void add_children(int64_t node) { nodes_[node] = nodes_[2 * node] + nodes_[2 * node + 1]; }

  const Indexing& indexing_;
  float* weights_;
  int64_t count_;
  int64_t leaves_;
  double* nodes_;
};

class Multinomial final : public Kernel {
 public:
  explicit Multinomial(const Node& node)
      : simd_(node.simd()),
        replacement_(node.attrs().integer("replacement") != 0),
        probs_(node.matrix("probs", 1)),
        uniforms_(node),
        index_(node.matrix("index", 1)) {
    if (index_.rows() == 0 || index_.columns() == 0) return;
    const int64_t count = probs_.columns();
    // Draws that are independent can be shared out, once they cost more than summing the row again.
    const Cut draws =
        Cut::evenly(index_.columns(), replacement_ ? 4 * std::max(count, kWeighedPerTile) / kDrawCost : INT32_MAX);
    boxes_ = Boxes(Cut::evenly(index_.rows(), kWeighedPerTile / (count + kDrawCost * draws.longest())), draws, {1, 1});
    weights_ = reserve<float>(count, node.lanes());
    nodes_ = reserve<double>(2 * SumTree::leaves_for(count), node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    return phase == 0 ? boxes_.tiles() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    const auto [rows, draws, unused] = boxes_[tile.index];
    for (int64_t row = rows.first; row < rows.end; ++row) sample(frame, row, draws, tile.lane);
  }

 private:
  void sample(const Frame& frame, int64_t row, Interval draws, int32_t lane) const {
    const Span all{row, 0, probs_.columns()};
    float* const weights = weights_.in(frame, lane);
    SumTree tree(indexing_of(simd_), weights, all.count, nodes_.in(frame, lane));
    const float* const probs = probs_.read(frame, all, weights);
    const float largest = simd_.maximum(probs, all.count);
    tree.fill(weighting_of_probabilities(largest), probs);

    // Finite weights wait until the infinite ones have all been taken.
    bool finite_wait = largest == INFINITY;
    for (int64_t draw = draws.first; draw < draws.end; ++draw) {
      if (tree.is_empty() && std::exchange(finite_wait, false)) {
        tree.fill(weighting_of_probabilities(FLT_MAX), probs_.read(frame, all, weights));
      }
      const double u = uniforms_.at(frame, row, draw);
      const auto index = static_cast<int32_t>(tree.is_empty() ? -1 : tree.draw(u));
      index_.write_bytes(frame, {row, draw, 1}, &index);
      if (!replacement_ && index >= 0 && draw + 1 < draws.end) tree.remove(index);
    }
  }

  const Simd& simd_;
  bool replacement_;
  Matrix probs_;
  Uniforms uniforms_;
  Matrix index_;
  Boxes boxes_;
  Scratch<float> weights_;
  Scratch<double> nodes_;
};

}  // namespace

std::unique_ptr<Kernel> make_multinomial(const Node& node) { return std::make_unique<Multinomial>(node); }

}  // namespace keel::host
