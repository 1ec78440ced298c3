// What this driver does better than the kernels that it shares with OpenCL.
#include "drivers/cuda/attention/flash.h"
#include "drivers/cuda/decode/decode.h"
#include "drivers/cuda/device.h"
#include "drivers/cuda/groups/groups.h"
#include "drivers/cuda/products/products.h"

namespace keel::cuda {

std::span<const gpu::Shortcut> Device::shortcuts() const {
  static const auto* const all = [] {
    // The earlier is tried first.
    const std::initializer_list<std::span<const gpu::Shortcut>> families = {
        // decode/
        decode_shortcuts(),

        // attention/
        flash_shortcuts(),

        // products/
        library_shortcuts(),

        // groups/
        group_shortcuts(),
    };
    auto* const joined = new std::vector<gpu::Shortcut>;
    for (const auto family : families) joined->insert(joined->end(), family.begin(), family.end());
    return joined;
  }();
  return *all;
}

}  // namespace keel::cuda
