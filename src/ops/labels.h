// What a trace says of a plan's steps: their shapes and their cost.
#pragma once

#include "ops/cost.h"
#include "ops/prepared.h"
#include "profile/record.h"

namespace keel {

class Labels {
 public:
  Labels(const Prepared& prepared, std::span<const keel_placement> placements);

  // These fill in the detail and the cost. `buffers` are the launch's if the host can read them, and otherwise empty.
  void describe_step(size_t first_node, std::span<const keel_buffer> buffers, Record& record) const noexcept;
  void describe_whole(std::span<const keel_buffer> buffers, Record& record) const noexcept;

 private:
  // A node whose cost depends on values.
  struct Varying {
    const Node* node;
    std::vector<CostOperand> operands;  // Inputs, and then outputs.
    std::vector<std::pair<int64_t, int64_t>> places;
  };
  struct Step {
    std::string shapes;
    Cost cost;
    std::vector<Varying> varying;
  };

  static void add_node(const Prepared& prepared, const Node& node, std::span<const keel_placement> placements,
                       std::vector<int32_t>& read, Step& step);

  std::vector<Step> steps_;  // By node. One that is fused with the node before has nothing.
  std::string ports_;
  bool is_graph_;
};

}  // namespace keel
