#include "drivers/host/memory.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/layout.h"

namespace keel::host {
namespace {

constexpr int64_t kHugePage = 2 << 20;

Memory allocate_aligned(int64_t bytes, int64_t alignment) {
  Memory memory(static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(bytes, alignment))));
  if (!memory) fail(KEEL_OUT_OF_MEMORY, "the host could not allocate {} bytes", bytes);
  return memory;
}

}  // namespace

Memory allocate(int64_t bytes) { return allocate_aligned(bytes, 64); }

Memory allocate_for_streaming(int64_t bytes) {
  if (bytes < kHugePage) return allocate(bytes);
  Memory memory = allocate_aligned(bytes, kHugePage);
  madvise(memory.get(), bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

void charge(const keel_prepare_args& args, int64_t bytes) {
  if (const keel_status status = args.charge(&args, bytes); status != KEEL_OK) throw Error(status, last_error());
}

}  // namespace keel::host
