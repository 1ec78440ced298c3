// What the driver's table asks of the operators. All of it throws Error, and all but load_operators() is called, and
// destroyed, on a thread that is on the device.
#pragma once

#include <keel/driver.h>

#include <memory>
#include <span>

namespace keel::ascend {

class Device;
class Stream;

class Plan {
 public:
  virtual ~Plan() = default;
  [[nodiscard]] virtual int64_t scratch_bytes() const = 0;
  // Gives a KEEL_LAUNCH_ value.
  virtual int32_t launch(Stream& stream, const keel_launch_args& args) const = 0;
};

class Program {
 public:
  virtual ~Program() = default;
  [[nodiscard]] virtual std::unique_ptr<Plan> plan(std::span<const keel_placement> placements) const = 0;
};

// Loads their libraries, after the runtime. It may be called again.
void load_operators();
void check_supported(const Device& device, const keel_program_node& node);
std::unique_ptr<Program> prepare_program(Device& device, const keel_prepare_args& args);

}  // namespace keel::ascend
