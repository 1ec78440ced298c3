#include "copies.h"

#include <algorithm>
#include <numeric>

#include "base/layout.h"

namespace keel::ascend {
namespace {

// The limits of aclrtMemcpy2dAsync().
constexpr int64_t kWidestRow = 5'000'000;
constexpr int64_t kMostRows = 5 << 20;

// A tensor on the device, as runs of bytes, and the same elements packed together. Sizes are in bytes.
class Runs {
 public:
  Runs(std::byte* first, const Layout& layout)
      : packed_(layout), lowest_(first), bytes_(dtype_size(layout.type.dtype)) {
    const int64_t element = width_ = bytes_;
    std::vector<int32_t> order(layout.type.rank);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t axis) { return std::abs(layout.strides[axis]); });
    for (const int32_t axis : order) {
      const int64_t size = layout.type.shape[axis];
      const int64_t stride = layout.strides[axis] * element;
      packed_.strides[axis] = 0;
      if (size == 1 || stride == 0) continue;
      packed_.strides[axis] = (stride < 0 ? -bytes_ : bytes_) / element;
      if (stride < 0) {
        lowest_ += stride * (size - 1);
        packed_first_ += bytes_ * (size - 1);
      }
      add_axis({size, std::abs(stride), bytes_});
      bytes_ *= size;
    }
  }

  [[nodiscard]] int64_t bytes() const noexcept { return bytes_; }

  void pack(std::byte* packed, const std::byte* dense) const {
    copy_strided(packed + packed_first_, packed_, dense, dense_layout(packed_.type));
  }
  void unpack(std::byte* dense, const std::byte* packed) const {
    copy_strided(dense, dense_layout(packed_.type), packed + packed_first_, packed_);
  }

  void enqueue(aclrtStream stream, std::byte* packed, bool to_tensor, aclrtMemcpyKind kind) const {
    // The longest axis that can be is left to CANN, as rows. Not every chip takes rows within a device.
    std::vector<Axis> loops = axes_;
    Axis rows{1, width_, width_};
    const auto height = [&](const Axis& axis) { return axis.stride >= width_ ? axis.size : 0; };
    const auto longest = std::ranges::max_element(loops, {}, height);
    if (longest != loops.end() && height(*longest) > 0 && width_ <= kWidestRow && acl().aclrtMemcpy2dAsync &&
        kind != ACL_MEMCPY_DEVICE_TO_DEVICE) {
      rows = *longest;
      loops.erase(longest);
    }
    const auto copy = [&](std::byte* target, int64_t target_pitch, std::byte* source, int64_t source_pitch,
                          int64_t count) {
      count == 1 ? acl().aclrtMemcpyAsync(target, width_, source, width_, kind, stream)
                 : acl().aclrtMemcpy2dAsync(target, target_pitch, source, source_pitch, width_, count, kind, stream);
    };
    for (int64_t turn = 0; turn < bytes_ / width_ / rows.size; ++turn) {
      std::byte* in_tensor = lowest_;
      std::byte* in_packed = packed;
      for (int64_t rest = turn; const Axis& axis : loops) {
        in_tensor += rest % axis.size * axis.stride;
        in_packed += rest % axis.size * axis.packed_stride;
        rest /= axis.size;
      }
      for (int64_t row = 0; row < rows.size; row += kMostRows) {
        std::byte* const there = in_tensor + row * rows.stride;
        std::byte* const here = in_packed + row * rows.packed_stride;
        const int64_t count = std::min(rows.size - row, kMostRows);
        to_tensor ? copy(there, rows.stride, here, rows.packed_stride, count)
                  : copy(here, rows.packed_stride, there, rows.stride, count);
      }
    }
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t packed_stride;
  };

  void add_axis(const Axis& axis) {
    if (axes_.empty() && axis.stride == width_) {
      width_ *= axis.size;
    } else if (!axes_.empty() && axis.stride == axes_.back().stride * axes_.back().size) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }

  Layout packed_;
  int64_t packed_first_ = 0;
  std::byte* lowest_;
  int64_t bytes_;
  int64_t width_ = 0;
  std::vector<Axis> axes_;  // Outside a run, innermost first.
};

}  // namespace

void upload(Stream& stream, std::byte* target, const Layout& layout, const std::byte* source) {
  Device& device = stream.device();
  const Runs runs(target, layout);
  std::byte* const pinned = stream.borrow(device.pinned_memory(), runs.bytes());
  runs.pack(pinned, source);
  if (!device.is_distant(target)) return runs.enqueue(stream.native(), pinned, true, ACL_MEMCPY_HOST_TO_DEVICE);
  std::byte* const nearby = stream.borrow(device.memory(), runs.bytes());
  acl().aclrtMemcpyAsync(nearby, runs.bytes(), pinned, runs.bytes(), ACL_MEMCPY_HOST_TO_DEVICE, stream.native());
  runs.enqueue(stream.native(), nearby, true, ACL_MEMCPY_DEVICE_TO_DEVICE);
}

void download(Stream& stream, std::byte* target, std::byte* source, const Layout& layout) {
  Device& device = stream.device();
  const Runs runs(source, layout);
  std::byte* const pinned = stream.borrow(device.pinned_memory(), runs.bytes());
  if (device.is_distant(source)) {
    std::byte* const nearby = stream.borrow(device.memory(), runs.bytes());
    runs.enqueue(stream.native(), nearby, false, ACL_MEMCPY_DEVICE_TO_DEVICE);
    acl().aclrtMemcpyAsync(pinned, runs.bytes(), nearby, runs.bytes(), ACL_MEMCPY_DEVICE_TO_HOST, stream.native());
  } else {
    runs.enqueue(stream.native(), pinned, false, ACL_MEMCPY_DEVICE_TO_HOST);
  }
  stream.then([runs, target, pinned] { runs.unpack(target, pinned); });
}

}  // namespace keel::ascend
