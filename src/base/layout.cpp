#include "base/layout.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace keel {
namespace {

// With the size known, an element is one load and one store.
template <int64_t kSize>
void copy_row(std::byte* target, int64_t target_stride, const std::byte* source, int64_t source_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(target + i * target_stride * kSize, source + i * source_stride * kSize, kSize);
  }
}

void copy_axis(std::byte* target, const Layout& to, const std::byte* source, const Layout& from, int32_t axis) {
  const int64_t size = dtype_size(to.type.dtype);
  if (axis == to.type.rank) {
    std::memcpy(target, source, size);
  } else if (axis + 1 == to.type.rank && to.strides[axis] == 1 && from.strides[axis] == 1) {
    std::memcpy(target, source, size * to.type.shape[axis]);
  } else if (axis + 1 == to.type.rank) {
    const auto copy = size == 8 ? copy_row<8> : size == 4 ? copy_row<4> : size == 2 ? copy_row<2> : copy_row<1>;
    copy(target, to.strides[axis], source, from.strides[axis], to.type.shape[axis]);
  } else {
    for (int64_t i = 0; i < to.type.shape[axis]; ++i) {
      copy_axis(target + i * to.strides[axis] * size, to, source + i * from.strides[axis] * size, from, axis + 1);
    }
  }
}

}  // namespace

Type make_type(keel_dtype dtype, std::span<const int64_t> shape) {
  if (shape.size() > KEEL_MAX_RANK) {
    fail(KEEL_LIMIT_EXCEEDED, "expected a rank of at most {}, got {}", KEEL_MAX_RANK, shape.size());
  }
  Type type{.dtype = dtype, .rank = static_cast<int32_t>(shape.size())};
  std::ranges::copy(shape, type.shape);
  return type;
}

bool same_type(const Type& a, const Type& b) { return a.dtype == b.dtype && std::ranges::equal(dims(a), dims(b)); }

std::string describe(const Type& type) {
  if (!present(type)) return "nothing";
  std::string sizes;
  for (const int64_t size : dims(type)) append_item(sizes, size < 0 ? "?" : std::to_string(size));
  return format("{}[{}]", dtype_name(type.dtype), sizes);
}

void check_type(const Type& type) {
  if (!is_dtype(type.dtype)) refuse("dtype: expected a KEEL_ element type, got {}", type.dtype);
  if (type.rank < 0 || type.rank > KEEL_MAX_RANK) {
    fail(KEEL_LIMIT_EXCEEDED, "rank: expected 0 to {}, got {}", KEEL_MAX_RANK, type.rank);
  }
  int64_t bytes = dtype_size(type.dtype);
  for (const int64_t size : dims(type)) {
    if (size < 0) refuse("shape: expected sizes of 0 or more, got {}", size);
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > KEEL_MAX_TENSOR_BYTES) {
      fail(KEEL_LIMIT_EXCEEDED, "shape: expected at most 2^48 bytes, got {}", describe(type));
    }
  }
}

int64_t product(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

Layout dense_layout(const Type& type) {
  Layout layout{.type = type};
  int64_t stride = 1;
  for (int32_t axis = type.rank - 1; axis >= 0; --axis) {
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(type.shape[axis], 1);
  }
  return layout;
}

bool is_dense(const Layout& layout) {
  return element_count(layout.type) == 0 || same_elements(layout, dense_layout(layout.type));
}

int32_t resolve_axis(int64_t axis, int32_t rank) {
  if (axis < -rank || axis >= rank) refuse("axis: expected one of the {} that there are, got {}", rank, axis);
  return static_cast<int32_t>(axis < 0 ? axis + rank : axis);
}

Extent extent(const Layout& layout) {
  const int64_t size = dtype_size(layout.type.dtype);
  Extent reach{0, size};
  for (int32_t axis = 0; axis < layout.type.rank; ++axis) {
    const int64_t stride = layout.strides[axis];
    const int64_t steps = std::max<int64_t>(layout.type.shape[axis] - 1, 0);
    // Bounding even the strides that are never stepped along lets kernels scale any of them without overflow.
    int64_t bytes = 0;
    const bool fits = !__builtin_mul_overflow(stride, size * std::max<int64_t>(steps, 1), &bytes) &&
                      bytes >= -KEEL_MAX_TENSOR_BYTES && bytes <= KEEL_MAX_TENSOR_BYTES;
    if (fits && steps > 0) (stride < 0 ? reach.low : reach.high) += bytes;
    if (!fits || reach.high - reach.low > KEEL_MAX_TENSOR_BYTES) {
      fail(KEEL_LIMIT_EXCEEDED, "strides: expected a span of at most 2^48 bytes, got {} on axis {} of {}", stride, axis,
           describe(layout.type));
    }
  }
  return element_count(layout.type) == 0 ? Extent{} : reach;
}

View slice(const Layout& source, const Slice& range) {
  const int32_t axis = resolve_axis(range.axis, source.type.rank);
  if (range.step == 0) refuse("step: expected any number but 0");
  const int64_t size = source.type.shape[axis];
  const bool forward = range.step > 0;
  const auto bound = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + size : index, forward ? 0 : -1, forward ? size : size - 1);
  };
  const int64_t start = bound(range.start);
  const int64_t span = forward ? bound(range.end) - start : start - bound(range.end);
  const int64_t count = span <= 0 ? 0 : 1 + std::abs((span - 1) / range.step);

  View view{source, count > 0 ? start * source.strides[axis] * dtype_size(source.type.dtype) : 0};
  view.layout.type.shape[axis] = count;
  if (count > 1) view.layout.strides[axis] *= range.step;
  if (element_count(view.layout.type) == 0) view.offset = 0;
  return view;
}

Layout permute(const Layout& source, std::span<const int64_t> axes) {
  const int32_t rank = source.type.rank;
  if (std::ssize(axes) != rank) refuse("rank: expected {} axes, got {}", rank, axes.size());
  Layout layout = source;
  uint32_t seen = 0;
  for (int32_t i = 0; i < rank; ++i) {
    if (axes[i] < -rank || axes[i] >= rank) refuse("axes: expected axes below {}, got {}", rank, axes[i]);
    const int32_t axis = resolve_axis(axes[i], rank);
    if (seen & (1U << axis)) refuse("axes: expected each axis once, got {} twice", axis);
    seen |= 1U << axis;
    layout.type.shape[i] = source.type.shape[axis];
    layout.strides[i] = source.strides[axis];
  }
  return layout;
}

Type reshaped_type(const Type& source, std::span<const int64_t> shape) {
  const Type asked = make_type(source.dtype, shape);
  Type type = asked;
  int64_t* const end = type.shape + type.rank;
  int64_t* rest = std::find(type.shape, end, -1);
  if (rest != end) *rest = 1;
  check_type(type);
  if (rest != end && element_count(type) > 0) *rest = element_count(source) / element_count(type);
  if (element_count(type) != element_count(source)) {
    refuse("shape: expected the {} elements of {}, got {}", element_count(source), describe(source), describe(asked));
  }
  return type;
}

std::optional<Layout> reshape(const Layout& source, const Type& target) {
  Layout layout = dense_layout(target);
  if (element_count(target) == 0) return layout;
  // From the fastest axis up: source axes join a run while they are contiguous, and target axes divide the run.
  int32_t next = source.type.rank - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (int32_t axis = target.rank - 1; axis >= 0; --axis) {
    const int64_t size = target.shape[axis];
    for (; run % size != 0; --next) {
      if (source.type.shape[next] == 1) continue;
      if (run == 1) stride = source.strides[next];
      if (source.strides[next] != stride * run) return std::nullopt;
      run *= source.type.shape[next];
    }
    if (size == 1) continue;
    layout.strides[axis] = stride;
    stride *= size;
    run /= size;
  }
  return layout;
}

Layout broadcast(const Layout& source, std::span<const int64_t> shape) {
  Layout layout{.type = make_type(source.type.dtype, shape)};
  const int32_t added = layout.type.rank - source.type.rank;
  for (int32_t axis = 0; axis < source.type.rank; ++axis) {
    if (source.type.shape[axis] != 1) layout.strides[added + axis] = source.strides[axis];
  }
  return layout;
}

bool same_elements(const Layout& a, const Layout& b) {
  if (a.type.dtype != b.type.dtype || a.type.rank != b.type.rank) return false;
  for (int32_t axis = 0; axis < a.type.rank; ++axis) {
    if (a.type.shape[axis] != b.type.shape[axis]) return false;
    if (a.type.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

void copy_strided(std::byte* target, const Layout& target_layout, const std::byte* source,
                  const Layout& source_layout) {
  if (element_count(target_layout.type) > 0) copy_axis(target, target_layout, source, source_layout, 0);
}

}  // namespace keel
