#include "drivers/host/kernel.h"

#include "base/error.h"

namespace keel::host {

int64_t Kernel::reserve_bytes(int64_t count, int64_t size, int32_t lanes) {
  if (count < 0 || count > (KEEL_MAX_TENSOR_BYTES - scratch_bytes_) / size / lanes) {
    fail(KEEL_LIMIT_EXCEEDED, "the workspace would pass 2^48 bytes");
  }
  const int64_t lane_bytes = round_up(count * size, 64);
  scratch_bytes_ += lane_bytes * lanes;
  return lane_bytes;
}

}  // namespace keel::host
