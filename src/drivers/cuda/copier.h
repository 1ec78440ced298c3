// A stream's copies between the host and the device. None waits for the work before it.
//
// The host's memory is read as a write is queued, and written only when a read's fence has been reached. So a write
// takes whatever an unfinished read is still to deliver from where that read leaves it.
#pragma once

#include <memory>
#include <vector>

#include "drivers/cuda/driver.h"

namespace keel::cuda {

class Stream;

class Copier {
 public:
  explicit Copier(Stream& stream) : stream_(stream) {}

  void write(CUdeviceptr target, const std::byte* source, int64_t bytes);
  void read(std::byte* target, CUdeviceptr source, int64_t bytes);

 private:
  struct Read {
    std::byte* target;
    int64_t bytes;
    std::shared_ptr<void> staging;  // Null if the device writes to the target itself.
  };

  // Those that have bytes in this range, oldest first.
  std::vector<std::shared_ptr<const Read>> unfinished_reads(const std::byte* start, int64_t bytes);

  Stream& stream_;
  std::vector<std::weak_ptr<const Read>> reads_;
};

}  // namespace keel::cuda
