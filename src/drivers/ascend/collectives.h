// The nodes of a program that go through HCCL.
#pragma once

#include <keel/driver.h>

#include <span>

namespace keel::ascend {

class Stream;

// A dense tensor in device memory. An absent one has no type.
struct DenseTensor {
  std::byte* address = nullptr;
  keel_tensor_type type{};
};

[[nodiscard]] bool is_collective(const keel_program_node& node);
// Throws for one that HCCL cannot do.
void check_collective(const keel_program_node& node);
// Puts it in the stream. If that gives false, nothing was put there: end the launch with KEEL_LAUNCH_BLOCKED, and call
// again in the next. Ports are in schema order.
[[nodiscard]] bool launch_collective(Stream& stream, const keel_launch_args& args, const keel_program_node& node,
                                     std::span<const DenseTensor> inputs, std::span<const DenseTensor> outputs);

}  // namespace keel::ascend
