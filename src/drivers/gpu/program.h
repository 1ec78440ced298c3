// An operator or a graph, prepared for a device.
#pragma once

#include "drivers/gpu/device.h"
#include "drivers/gpu/plan.h"

namespace keel::gpu {

// Throws KEEL_UNSUPPORTED unless there is a maker for it that knows every attribute that it sets.
void check_supported(const keel_program_node& node);

class Program {
 public:
  Program(Device& device, const keel_prepare_args& args);

  [[nodiscard]] Device& device() const noexcept { return device_; }
  [[nodiscard]] const keel_driver_group* group() const noexcept { return group_; }
  [[nodiscard]] bool is_graph() const noexcept { return nodes_.size() > 1; }
  [[nodiscard]] std::unique_ptr<Plan> plan(std::span<const keel_placement> placements) const;
  // One of its nodes, perhaps with other operands.
  void plan_alone(Steps& steps, const Node& node) const;

 private:
  struct Match {
    const Shortcut* shortcut;
    size_t length;
  };

  // Gives how many nodes it planned.
  size_t plan_from(Steps& steps, std::span<const Node> nodes, size_t first) const;

  Device& device_;
  const keel_driver_group* group_;
  std::span<const keel_program_node> nodes_;
  std::vector<keel_buffer> constants_;
  std::vector<std::vector<Match>> matches_;  // By first node.
};

}  // namespace keel::gpu
