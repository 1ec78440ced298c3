// A group's symmetric allocations. Every rank has the same ones, and has mapped every other's block of each.
#pragma once

#include <map>

#include "comm/group/group.h"
#include "device/tensor.h"
#include "heap/waits.h"

namespace keel::comm {

// Held by the heap while it is a part of it, and by this rank's tensors.
struct Allocation final : Counted {
  Allocation(Budget& budget, const Type& given) : type(given), charge(budget) {}

  std::atomic<const Group*> group{nullptr};  // Null once it has left the heap.
  Windows::Blocks blocks;
  uint64_t window = 0;
  Type type;
  Charge charge;
};

// Where a symmetric tensor is on each rank. It lasts no longer than the tensor.
class Symmetric {
 public:
  // Refuses any other tensor as `argument`.
  Symmetric(Group& group, const Tensor& tensor, const char* argument);

  [[nodiscard]] const Tensor& tensor() const noexcept { return tensor_; }
  [[nodiscard]] Allocation& allocation() const noexcept { return *allocation_; }
  [[nodiscard]] std::byte* address(int32_t peer) const noexcept { return allocation_->blocks[peer]->data() + offset_; }
  [[nodiscard]] Ref<Tensor> on(int32_t peer) const;

 private:
  const Tensor& tensor_;
  int32_t own_rank_;
  Allocation* allocation_ = nullptr;
  Ref<Allocation> held_;  // Only for a tensor that does not hold it.
  int64_t offset_ = 0;
};

class SymmetricHeap final : public Counted {
 public:
  // Fails with KEEL_UNSUPPORTED if the group can have none.
  static SymmetricHeap& of(Group& group);

  explicit SymmetricHeap(Group& group) noexcept : group_(group), lookout_(group) {}
  ~SymmetricHeap() override;

  // These are collective.
  [[nodiscard]] Ref<Tensor> allocate(const Type& type);
  void free(const Allocation& allocation);

  // The one that has all of the tensor's elements, or null.
  [[nodiscard]] Ref<Allocation> find(const Tensor& tensor);
  [[nodiscard]] Lookout& lookout() noexcept { return lookout_; }

 private:
  Ref<Tensor> allocate_together(const Type& type);
  void remove_the_unused(std::string_view call);
  void remove(uint64_t window) noexcept;

  Group& group_;
  std::mutex mutex_;  // To change the maps takes the group's turn too, and to read them takes either.
  std::map<uint64_t, Ref<Allocation>> by_window_;
  std::map<uintptr_t, Allocation*, std::greater<>> by_address_;
  Lookout lookout_;
};

}  // namespace keel::comm
