// The host's side of a program, and of its plans.
#pragma once

#include "drivers/host/crew.h"
#include "drivers/host/fusion.h"
#include "drivers/host/node.h"
#include "drivers/host/packing.h"

namespace keel::host {

void check_supported(const keel_program_node& node);

class Plan {
 public:
  Plan(Steps steps, const Settings& settings)
      : steps_(std::move(steps)), lanes_(settings.lanes), moves_threads_(settings.moves_threads) {}

  [[nodiscard]] std::span<const std::unique_ptr<Kernel>> kernels() const noexcept { return steps_.kernels; }
  [[nodiscard]] int64_t scratch_bytes() const;
  // Gives a KEEL_LAUNCH_ value.
  int32_t launch(Crews& crews, const keel_launch_args& args) const;

 private:
  Steps steps_;
  int32_t lanes_;
  bool moves_threads_;
};

class Program {
 public:
  Program(const Settings& settings, const keel_prepare_args& args);
  [[nodiscard]] std::unique_ptr<Plan> plan(std::span<const keel_placement> placements) const;

 private:
  [[nodiscard]] std::vector<std::span<const std::byte>> next_weights() const;

  Settings settings_;
  std::span<const keel_program_node> nodes_;
  std::vector<Step> steps_;
  std::vector<Source> sources_;
  Packing packing_;
  Memory own_constants_;
};

}  // namespace keel::host
