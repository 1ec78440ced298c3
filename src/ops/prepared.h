// A program that a driver has taken on. It keeps only the constants that the driver still reads.
#pragma once

#include "ops/program.h"
#include "sched/context.h"

namespace keel {

class Prepared final : public Counted {
 public:
  Prepared(Context& context, Program program, bool fuse);
  ~Prepared() override;

  [[nodiscard]] Context& context() const noexcept { return *context_; }
  [[nodiscard]] const Program& program() const noexcept { return program_; }
  [[nodiscard]] void* native() const noexcept { return native_; }
  // Whether a node runs fused with the one before it.
  [[nodiscard]] bool fused(size_t node) const { return node > 0 && fused_[node] != 0; }
  // Whether launches never touch a value.
  [[nodiscard]] bool unused(size_t value) const { return unused_[value] != 0; }
  [[nodiscard]] OperatorTimings& timings() const noexcept { return timings_; }
  // Of the step that begins with a node of a graph, or null if none does.
  [[nodiscard]] OperatorTimings* step_timings(int64_t node) const noexcept {
    return node >= 0 && node < std::ssize(steps_) ? steps_[node] : nullptr;
  }

 private:
  void name_steps();
  void bring_constants_to_device();
  [[nodiscard]] std::vector<keel_program_value> driver_values() const;

  Ref<Context> context_;
  Charge charge_;  // For what the driver keeps.
  Program program_;
  OperatorTimings& timings_;
  std::vector<OperatorTimings*> steps_;
  std::vector<keel_program_node> nodes_;
  std::vector<uint8_t> fused_;
  std::vector<uint8_t> unused_;
  void* native_ = nullptr;
};

}  // namespace keel
