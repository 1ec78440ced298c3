// The nodes of a program that go through HCCL.
#pragma once

#include <keel/driver.h>
#include <keel/driver_group.h>

#include <cstddef>

#include "base/collective.h"

namespace keel::ascend {

class Stream;

// A dense tensor in device memory. An absent one has no type.
struct DenseTensor {
  std::byte* address = nullptr;
  keel_tensor_type type{};
};

// Follows the runtime's loading.
void load_collectives();

// `linear_parallel` is not one, but the next two serve its exchange too.
[[nodiscard]] bool is_collective(const keel_program_node& node);
// Throws if there is no HCCL.
void check_collective(const keel_program_node& node);
// Puts it in the stream, and gives KEEL_LAUNCH_DONE. With any other value nothing was put there: end the launch with
// that, and call again in the next. What is cut or joined is the first axis, whatever the attributes say.
[[nodiscard]] int32_t launch_collective(Stream& stream, const keel_launch_args& args, const keel_driver_group& group,
                                        const Collective& call, const DenseTensor& x, const DenseTensor& y);

}  // namespace keel::ascend
