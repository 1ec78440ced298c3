#include "drivers/cuda/copier.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "drivers/cuda/stream.h"

namespace keel::cuda {
namespace {

// The device fetches one piece while the host stages the next.
constexpr int64_t kPieceBytes = 1 << 20;
// Below this, staging takes less time than asking whether it is needed.
constexpr int64_t kLeastUnstagedBytes = 32 << 10;
// Keel slices dense copies. A longer one, to or from a strided tensor, is left to CUDA, which blocks while it stages.
constexpr int64_t kMostStagedBytes = 32 << 20;

bool is_pinned(const std::byte* start, int64_t bytes) {
  std::array<CUpointer_attribute, 3> asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                           CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned type = 0;
  CUdeviceptr range_start = 0;
  size_t range_bytes = 0;
  std::array<void*, 3> answers{&type, &range_start, &range_bytes};
  const auto address = reinterpret_cast<uintptr_t>(start);
  return cu().cuPointerGetAttributes.unchecked(asked.size(), asked.data(), answers.data(), address) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_HOST && address >= range_start && address + bytes <= range_start + range_bytes;
}

bool needs_staging(const std::byte* start, int64_t bytes) {
  return bytes < kLeastUnstagedBytes || (bytes <= kMostStagedBytes && !is_pinned(start, bytes));
}

}  // namespace

std::vector<std::shared_ptr<const Copier::Read>> Copier::unfinished_reads(const std::byte* start, int64_t bytes) {
  std::erase_if(reads_, [](const auto& read) { return read.expired(); });
  std::vector<std::shared_ptr<const Read>> found;
  for (const auto& weak : reads_) {
    std::shared_ptr<const Read> read = weak.lock();
    if (read->target < start + bytes && start < read->target + read->bytes) found.push_back(std::move(read));
  }
  return found;
}

void Copier::write(CUdeviceptr target, const std::byte* source, int64_t bytes) {
  if (needs_staging(source, bytes)) {
    const std::shared_ptr<void> staging = stream_.cuda().pinned_memory().lend(bytes);
    stream_.keep(staging);
    for (int64_t done = 0; done < bytes; done += kPieceBytes) {
      std::byte* const piece = static_cast<std::byte*>(staging.get()) + done;
      const int64_t piece_bytes = std::min(kPieceBytes, bytes - done);
      std::memcpy(piece, source + done, piece_bytes);
      cu().cuMemcpyHtoDAsync_v2(target + done, piece, piece_bytes, stream_.native());
    }
  } else {
    cu().cuMemcpyHtoDAsync_v2(target, source, bytes, stream_.native());
  }
  for (const auto& read : unfinished_reads(source, bytes)) {
    const std::byte* const start = std::max<const std::byte*>(source, read->target);
    const std::byte* const end = std::min<const std::byte*>(source + bytes, read->target + read->bytes);
    const std::byte* const left_at = read->staging ? static_cast<std::byte*>(read->staging.get()) : read->target;
    stream_.keep(read->staging);
    cu().cuMemcpyHtoDAsync_v2(target + (start - source), left_at + (start - read->target), end - start,
                              stream_.native());
  }
}

void Copier::read(std::byte* target, CUdeviceptr source, int64_t bytes) {
  const auto read = std::make_shared<Read>(target, bytes);
  // An earlier read that is delivered later would overwrite it.
  if (!unfinished_reads(target, bytes).empty() || needs_staging(target, bytes)) {
    read->staging = stream_.cuda().pinned_memory().lend(bytes);
  }
  stream_.keep(read);
  cu().cuMemcpyDtoHAsync_v2(read->staging ? read->staging.get() : target, source, bytes, stream_.native());
  reads_.push_back(read);
  if (read->staging) stream_.then([&done = *read] { std::memcpy(done.target, done.staging.get(), done.bytes); });
}

}  // namespace keel::cuda
