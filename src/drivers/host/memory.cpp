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

// aligned_alloc() splits a block in three, which takes longer than a small operator. So a small tensor is aligned
// within a plain block, and the byte before it says how far in.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kSmallTensorBytes = 0;  // The slack would hide an overflow.
#else
constexpr int64_t kSmallTensorBytes = 16 << 10;
#endif
constexpr size_t kTensorAlignment = 64;

void* allocate_small(int64_t bytes) {
  auto* const block = new uint8_t[round_up(bytes, kTensorAlignment) + kTensorAlignment];
  const size_t skipped = kTensorAlignment - reinterpret_cast<uintptr_t>(block) % kTensorAlignment;
  block[skipped - 1] = static_cast<uint8_t>(skipped);
  return block + skipped;
}

}  // namespace

Memory allocate(int64_t bytes) { return allocate_aligned(bytes, 64); }

Memory allocate_for_streaming(int64_t bytes) {
  if (bytes < kHugePage) return allocate(bytes);
  Memory memory = allocate_aligned(bytes, kHugePage);
  madvise(memory.get(), bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

void* allocate_tensor(int64_t bytes) {
  return bytes > kSmallTensorBytes ? allocate(bytes).release() : allocate_small(bytes);
}

void free_tensor(void* memory, int64_t bytes) noexcept {
  if (bytes > kSmallTensorBytes) return Free()(memory);
  const auto* const first = static_cast<const uint8_t*>(memory);
  delete[] (first - first[-1]);
}

void charge(const keel_prepare_args& args, int64_t bytes) {
  if (const keel_status status = args.charge(&args, bytes); status != KEEL_OK) throw Error(status, last_error());
}

}  // namespace keel::host
