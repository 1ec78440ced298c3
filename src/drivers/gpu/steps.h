// What a maker adds its work to. Steps run in order, each seeing all that the ones before it wrote.
#pragma once

#include <functional>

#include "base/error.h"
#include "drivers/gpu/kernel.h"
#include "drivers/gpu/makers.h"
#include "drivers/gpu/plan.h"

namespace keel::gpu {

class Device;
class Program;
struct Traits;

class Steps {
 public:
  // `program` is null for a copy that is no operator's.
  Steps(Device& device, const Program* program);

  [[nodiscard]] Device& device() const noexcept { return device_; }
  [[nodiscard]] const Traits& traits() const noexcept;
  // Null unless the program has collectives.
  [[nodiscard]] const keel_driver_group* group() const noexcept;

  // Dense, aligned to 64 bytes and not cleared. It lasts until the node, or the shortcut, ends.
  Operand scratch(keel_dtype dtype, std::span<const int64_t> shape);
  Operand scratch(keel_dtype dtype, std::initializer_list<int64_t> shape) { return scratch(dtype, std::span(shape)); }
  // At least `count` i32 that are 0, and that the kernel leaves 0. A command clears them once for all its nodes, so
  // they keep the scratch that was taken before them: ask for them first.
  Operand counters(int64_t count);

  // These ready an operand for kernels, with one axis for each run of its own: the cuts {2, 3} make [a, b, c, d, e]
  // into [a·b, c, d·e], and {} makes it flat. A negative cut counts from the end, and a run may be empty. If the
  // strides or the alignment do not allow that, the result is a dense copy, which `read` and `update` fill now, and
  // which `write` and `update` copy back as the node ends.
  using Cuts = std::initializer_list<int32_t>;
  Operand read(const Operand& operand, Cuts cuts);
  Operand write(const Operand& operand, Cuts cuts);
  Operand update(const Operand& operand, Cuts cuts);
  // Likewise, keeping its axes as they are.
  Operand read(const Operand& operand);
  Operand write(const Operand& operand);
  Operand update(const Operand& operand);
  // Likewise, and the result is dense.
  Operand read_dense(const Operand& operand);

  // Between operands of one type and shape, in any layouts, that do not overlap.
  void copy(const Operand& target, const Operand& source);

  // The groups may run in any order and in separate launches, so none may wait for another. Keep each to about 50 µs of
  // a GPU's time, since urgent work waits for those in progress. With no groups it does nothing.
  void run(const Kernel& kernel, int64_t groups, Cost cost, const std::vector<Argument>& arguments);

  // For a kernel to call fault() with. The command then fails with the message that `describe` makes of the two
  // numbers.
  Check check(std::function<std::string(int64_t first, int64_t second)> describe,
              keel_status status = KEEL_OUT_OF_RANGE);

  // A call of a vendor's library that only puts work into the stream, so that it can be recorded. It is never sliced.
  void call(Cost cost, std::function<void(Stream& stream, const Frame& frame)> body);
  // A step that may wait, as a collective does. It gives a KEEL_LAUNCH_ value, and is run again until that says done.
  void host(std::function<int32_t(Stream& stream, const Frame& frame, const keel_launch_args& args)> body);

  // For a shortcut: adds the steps of one of its nodes, by a shortcut for that node alone or else by its maker.
  void plan(const Node& node);

  // These three are for the program.
  void begin_node(int32_t index, std::string_view name);
  void end_node();
  [[nodiscard]] std::unique_ptr<Plan> finish();

 private:
  Operand ready(const Operand& operand, std::span<const int64_t> shape, bool dense, bool reads, bool writes);
  Step& add(Cost cost);

  Device& device_;
  const Program* program_;
  std::unique_ptr<Plan> plan_;
  int32_t node_ = 0;
  std::string_view node_name_;
  int64_t scratch_bytes_ = 0;
  Operand counters_;
  int64_t lasting_bytes_ = 0;
  std::vector<std::pair<Operand, Operand>> copies_back_;
};

}  // namespace keel::gpu
