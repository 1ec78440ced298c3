// Host memory.
#pragma once

#include <keel/driver_program.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace keel::host {

struct Free {
  void operator()(void* memory) const noexcept { std::free(memory); }
};
using Memory = std::unique_ptr<std::byte[], Free>;

// Aligned to a cache line. Pages that are never written take no memory, which keeps an unused cache free.
Memory allocate(int64_t bytes);
// For memory that is all written and then streamed through: in huge pages, where the system allows.
Memory allocate_for_streaming(int64_t bytes);

// As allocate(), but quicker for a small one. Freeing takes the same `bytes`.
void* allocate_tensor(int64_t bytes);
void free_tensor(void* memory, int64_t bytes) noexcept;

// Counts memory that a program will keep against its context's budget.
void charge(const keel_prepare_args& args, int64_t bytes);

}  // namespace keel::host
