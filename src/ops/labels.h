// What a trace says of a plan's steps: their shapes and their cost.
#pragma once

#include "ops/cost.h"
#include "ops/prepared.h"
#include "profile/record.h"

namespace keel {

// A launch's buffers are the workspace and then the ports.
inline constexpr int64_t kWorkspaceBuffer = 0;
inline constexpr int64_t kNoBuffer = -1;

class Labels {
 public:
  // The costs found in one launch. A model's layers are alike, and so share them.
  struct Memo {
    std::array<std::pair<size_t, Cost>, 4> costs{};
    size_t count = 0;
  };

  Labels(const Prepared& prepared, std::span<const keel_placement> placements);

  // These fill in the detail and the cost. `buffers` are the launch's if the host can read them, and otherwise empty.
  void describe_step(size_t first_node, std::span<const keel_buffer> buffers, Memo* memo,
                     Record& record) const noexcept;
  void describe_whole(std::span<const keel_buffer> buffers, Record& record) const noexcept;
  // Whether a step's cost may depend on indices that the graph itself writes, and so must be read as the step ends.
  [[nodiscard]] bool reads_passing_values() const noexcept { return reads_passing_values_; }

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

  static std::string identity(const Step& step);
  static Cost cost_now(const Step& step, std::span<const keel_buffer> buffers) noexcept;

  std::vector<Step> steps_;        // Those that differ.
  std::vector<uint32_t> step_of_;  // By a step's first node.
  Cost fixed_cost_;                // Of all that does not vary.
  std::string ports_;
  bool is_graph_;
  bool reads_passing_values_ = false;
};

}  // namespace keel
