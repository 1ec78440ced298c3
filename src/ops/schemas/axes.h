// What the rules of several families need to know about axes and their sizes.
#pragma once

#include "ops/signature.h"

namespace keel::schemas {

// A bit for each axis that the attribute lists. Refuses one that is not there, or is listed twice.
inline uint32_t listed_axes(const Signature& s, std::string_view attr, int32_t rank) {
  uint32_t axes = 0;
  for (const int64_t axis : s.attrs().ints(attr)) {
    if (axis < -rank || axis >= rank)
      refuse("'{}': expected axes among the {} that there are, got {}", attr, rank, axis);
    const uint32_t bit = 1U << resolve_axis(axis, rank);
    if (axes & bit) refuse("'{}': expected each axis once, got {} twice", attr, axis);
    axes |= bit;
  }
  return axes;
}

// The product of some sizes of one tensor, which is open if any of them is and none is 0.
inline int64_t open_product(std::span<const int64_t> sizes) {
  int64_t count = 1;
  bool open = false;
  for (const int64_t size : sizes) {
    open |= size < 0;
    if (size >= 0) count *= size;
  }
  return open && count > 0 ? kOpenSize : count;
}

// A size that is divided among the ranks, and one that all of theirs make up.
inline int64_t share_of_ranks(const Signature& s, std::string_view port, int64_t size) {
  const int64_t ranks = s.ranks().count;
  if (size < 0 || ranks < 0) return kOpenSize;
  if (size % ranks != 0) refuse("'{}': expected a size that {} ranks divide, got {}", port, ranks, size);
  return size / ranks;
}
inline int64_t times_ranks(const Signature& s, int64_t size) { return open_product(std::array{size, s.ranks().count}); }

// For counts whose positions an operator gives as i32.
inline void expect_i32_count(std::string_view port, int64_t count, std::string_view what) {
  if (count > INT32_MAX) fail(KEEL_LIMIT_EXCEEDED, "'{}': expected fewer than 2^31 {}, got {}", port, what, count);
}

}  // namespace keel::schemas
