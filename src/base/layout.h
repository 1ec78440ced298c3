// Shapes and strides: their sizes, their views, and whether two of them overlap.
#pragma once

#include <keel/driver_program.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "base/dtype.h"

namespace keel {

using Type = keel_tensor_type;
using Layout = keel_layout;

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

inline std::span<const int64_t> dims(const Type& type) { return {type.shape, static_cast<size_t>(type.rank)}; }
inline bool present(const Type& type) { return type.dtype != KEEL_DTYPE_NONE; }

Type make_type(keel_dtype dtype, std::span<const int64_t> shape);
bool same_type(const Type& a, const Type& b);
// "f32[2, 3]", with "?" for a negative size.
std::string describe(const Type& type);

// Refuses an unknown dtype, a negative size, and a shape whose non-zero sizes multiply to more than the limit.
void check_type(const Type& type);

// These take a checked type.
int64_t product(std::span<const int64_t> sizes);
inline int64_t element_count(const Type& type) { return product(dims(type)); }
inline int64_t dense_bytes(const Type& type) { return element_count(type) * dtype_size(type.dtype); }
Layout dense_layout(const Type& type);
bool is_dense(const Layout& layout);

// An axis counted from the front, given one that may count from the end.
int32_t resolve_axis(int64_t axis, int32_t rank);

// The bytes that a layout touches, around its first element. Refuses strides that reach past the limit.
struct Extent {
  int64_t low = 0;
  int64_t high = 0;
};
Extent extent(const Layout& layout);

struct View {
  Layout layout;
  int64_t offset = 0;  // Bytes from the source's first element.
};

struct Slice {
  int32_t axis;
  int64_t start;
  int64_t end;
  int64_t step;
};

View slice(const Layout& source, const Slice& range);
Layout permute(const Layout& source, std::span<const int64_t> axes);
// `shape` with its -1, if any, worked out. Refuses one with another number of elements than `source`.
Type reshaped_type(const Type& source, std::span<const int64_t> shape);
// Empty if the strides allow no such view.
std::optional<Layout> reshape(const Layout& source, const Type& target);
// `source` stretched to `shape` by NumPy's rules, which it is known to meet.
Layout broadcast(const Layout& source, std::span<const int64_t> shape);

// Whether two indices may name one element. Strides too tangled to judge count as yes.
bool overlaps_itself(const Layout& layout);
// Whether `b`, which starts `distance` bytes after `a`, may share a byte with it. Likewise.
bool overlap(const Layout& a, const Layout& b, int64_t distance);
// Whether equal indices name equal bytes, given the same first element.
bool same_elements(const Layout& a, const Layout& b);

// Copies between host tensors of one type and shape, on this thread.
void copy_strided(std::byte* target, const Layout& target_layout, const std::byte* source, const Layout& source_layout);

}  // namespace keel
