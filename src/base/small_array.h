// An array of a size fixed at run time, which needs no allocation when it is short.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

namespace keel {

template <class T, size_t kInline>
class SmallArray {
 public:
  explicit SmallArray(size_t size)
      : heap_(size > kInline ? std::make_unique<T[]>(size) : nullptr),
        items_(heap_ ? heap_.get() : inline_.data(), size) {}
  SmallArray(const SmallArray&) = delete;
  SmallArray& operator=(const SmallArray&) = delete;
  ~SmallArray() = default;

  [[nodiscard]] std::span<T> items() const noexcept { return items_; }
  T& operator[](size_t index) const noexcept { return items_[index]; }

 private:
  std::array<T, kInline> inline_{};
  std::unique_ptr<T[]> heap_;
  std::span<T> items_;
};

}  // namespace keel
