// Replaces the process's operators new and delete. A sanitizer defines every form, so each has to be given.
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "injection.h"

namespace {

void *take(size_t bytes, std::align_val_t alignment = {}) noexcept {
  void *block = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), alignof(std::max_align_t));
  if (fault_is_due(MEMORY) || posix_memalign(&block, boundary, bytes) != 0) return nullptr;
  count_held(BLOCKS, 1);
  return block;
}

void *or_throw(void *block) { return block ? block : throw std::bad_alloc(); }

void give_back(void *block) noexcept {
  if (block) count_held(BLOCKS, -1);
  std::free(block);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE(NEW, DELETE)                                                                                \
  void *operator NEW(size_t bytes) { return or_throw(take(bytes)); }                                        \
  void *operator NEW(size_t bytes, std::align_val_t alignment) { return or_throw(take(bytes, alignment)); } \
  void *operator NEW(size_t bytes, const std::nothrow_t &) noexcept { return take(bytes); }                 \
  void operator DELETE(void *block) noexcept { give_back(block); }                                          \
  void operator DELETE(void *block, size_t) noexcept { give_back(block); }                                  \
  void operator DELETE(void *block, std::align_val_t) noexcept { give_back(block); }                        \
  void operator DELETE(void *block, size_t, std::align_val_t) noexcept { give_back(block); }
// NOLINTEND(bugprone-macro-parentheses)

REPLACE(new, delete)
REPLACE(new[], delete[])
