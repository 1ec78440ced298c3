#include "heap/heap.h"

#include <algorithm>
#include <cstring>
#include <typeinfo>

#include "base/fixed_text.h"
#include "comm/group/lockstep.h"

namespace keel::comm {
namespace {

using shmem::Segment;

class OwnBlock final : public Storage {
 public:
  OwnBlock(Processor& host, Allocation& given, int32_t rank)
      : Storage(host, given.blocks[rank]->data(), {0, given.blocks[rank]->size()}), allocation(given) {}

  const Ref<Allocation> allocation;
};

class PeersBlock final : public Storage {
 public:
  PeersBlock(Processor& host, std::shared_ptr<Segment> segment)
      : Storage(host, segment->data(), {0, segment->size()}), segment_(std::move(segment)) {}

 private:
  std::shared_ptr<Segment> segment_;
};

// A group reads a comma and a blank as the end of one thing that ranks must agree on.
std::string as_one_item(const Type& type) {
  std::string text = describe(type);
  std::erase(text, ' ');
  return text;
}

// Every rank takes `step`, and all fail as the lowest that could not. The group stays as it was.
void on_all_or_none(Group& group, std::string_view call, const std::function<void()>& step) {
  struct Outcome {
    keel_status status;
    FixedText<252> message;
  } outcome{};
  outcome.status = guard(step);
  if (outcome.status != KEEL_OK) outcome.message = FixedText<252>(last_error());
  const std::vector<std::byte> all = group.all_gather(call, std::as_bytes(std::span(&outcome, 1)));
  for (int32_t rank = 0; rank < group.size(); ++rank) {
    std::memcpy(static_cast<void*>(&outcome), &all[rank * sizeof outcome], sizeof outcome);
    if (outcome.status == KEEL_OK) continue;
    fail(outcome.status, "keel_heap_allocate failed on rank {}: {}", rank, outcome.message.view());
  }
}

}  // namespace

Symmetric::Symmetric(Group& group, const Tensor& tensor, const char* argument)
    : tensor_(tensor), own_rank_(group.rank()) {
  if (const Storage& storage = tensor.storage(); typeid(storage) == typeid(OwnBlock)) {
    allocation_ = static_cast<const OwnBlock&>(storage).allocation.get();
    if (const Group* owner = allocation_->group.load(std::memory_order_relaxed); owner != &group) {
      refuse("{}: expected a tensor in this group's heap, got one {}", argument,
             owner ? "in another group's" : "that has been freed, or whose group has gone");
    }
  } else {
    held_ = SymmetricHeap::of(group).find(tensor);
    if (!held_) {
      refuse("{}: expected a tensor in this group's heap, got {}", argument,
             typeid(storage) == typeid(PeersBlock) ? "a peer's: name the elements by this rank's own"
                                                   : format("a {} that is elsewhere", describe(tensor.type())));
    }
    allocation_ = held_.get();
  }
  offset_ = tensor.address() - allocation_->blocks[own_rank_]->data();
}

Ref<Tensor> Symmetric::on(int32_t peer) const {
  Processor& host = tensor_.processor();
  Ref<Storage> storage = peer == own_rank_ ? Ref<Storage>(make<OwnBlock>(host, *allocation_, peer))
                                           : Ref<Storage>(make<PeersBlock>(host, allocation_->blocks[peer]));
  return make<Tensor>(tensor_.device(), std::move(storage), tensor_.layout(), offset_, tensor_.read_only());
}

SymmetricHeap& SymmetricHeap::of(Group& group) {
  if (const Processor& processor = group.context().processor(); !processor.is_host()) {
    fail(KEEL_UNSUPPORTED, "group: only one on the host has a heap, and this one is on '{}'", processor.name());
  }
  if (group.spans_machines()) {
    fail(KEEL_UNSUPPORTED,
         "group: a heap is for the ranks of one machine, and these are on several; "
         "keel_group_split_by_machine() gives a group that can have one");
  }
  return static_cast<SymmetricHeap&>(group.heap([&] { return make<SymmetricHeap>(group); }));
}

SymmetricHeap::~SymmetricHeap() {
  for (const auto& [window, allocation] : by_window_) allocation->group = nullptr;
}

Ref<Tensor> SymmetricHeap::allocate(const Type& type) {
  check_type(type);
  group_.context().check_open();
  const Group::Turn turn(group_);
  return in_lockstep(group_, [&] { return allocate_together(type); });
}

Ref<Tensor> SymmetricHeap::allocate_together(const Type& type) {
  Context& context = group_.context();
  const std::string call = format("keel_heap_allocate, {}", as_one_item(type));
  const int64_t bytes = dense_bytes(type);
  const int32_t own_rank = group_.rank();
  remove_the_unused(call);

  Ref<Allocation> allocation;
  shmem::Fd own;
  on_all_or_none(group_, call, [&] {
    allocation = make<Allocation>(context.budget(), type);
    allocation->charge.add(bytes);
    allocation->blocks.resize(group_.size());
    allocation->blocks[own_rank] = Segment::create(bytes, Segment::Use::window);
    own = allocation->blocks[own_rank]->take_descriptor();
  });
  std::vector<shmem::Fd> descriptors = group_.all_gather_descriptors(call, std::move(own));
  Ref<Tensor> tensor;
  on_all_or_none(group_, call, [&] {
    for (int32_t rank = 0; rank < group_.size(); ++rank) {
      if (rank == own_rank) continue;
      allocation->blocks[rank] =
          Segment::open(std::move(descriptors[rank]), bytes, shmem::Access::read_write, Segment::Use::window);
    }
    tensor =
        make<Tensor>(context, make<OwnBlock>(context.processor(), *allocation, own_rank), dense_layout(type), 0, false);
  });

  allocation->window = group_.windows().add(allocation->blocks);
  const std::lock_guard lock(mutex_);
  by_window_.emplace(allocation->window, allocation);
  by_address_.emplace(reinterpret_cast<uintptr_t>(tensor->address()), allocation.get());
  allocation->charge.confirm();
  allocation->group = &group_;
  return tensor;
}

void SymmetricHeap::free(const Allocation& allocation) {
  const Group::Turn turn(group_);
  group_.all_gather(format("keel_heap_free, allocation {} ({})", allocation.window, as_one_item(allocation.type)), {});
  remove(allocation.window);
}

// Ranks drop their tensors at different moments, as a garbage collector does, so they vote.
void SymmetricHeap::remove_the_unused(std::string_view call) {
  std::vector<uint64_t> windows;
  std::vector<std::byte> used;
  for (const auto& [window, allocation] : by_window_) {
    windows.push_back(window);
    used.push_back(allocation->has_one_reference() ? std::byte{0} : std::byte{1});
  }
  const std::vector<std::byte> votes = group_.all_gather(call, used);
  for (size_t i = 0; i < votes.size(); ++i) used[i % used.size()] |= votes[i];
  for (size_t i = 0; i < windows.size(); ++i) {
    if (used[i] == std::byte{0}) remove(windows[i]);
  }
}

void SymmetricHeap::remove(uint64_t window) noexcept {
  group_.windows().remove(window);
  decltype(by_window_)::node_type removed;  // Unmapping can take long, so it comes after the lock.
  const std::lock_guard lock(mutex_);
  removed = by_window_.extract(window);
  if (!removed) return;
  removed.mapped()->group = nullptr;
  by_address_.erase(reinterpret_cast<uintptr_t>(removed.mapped()->blocks[group_.rank()]->data()));
}

Ref<Allocation> SymmetricHeap::find(const Tensor& tensor) {
  if (!tensor.processor().is_host()) return {};
  const Extent reach = extent(tensor.layout());
  const uintptr_t low = reinterpret_cast<uintptr_t>(tensor.address()) + reach.low;
  const std::lock_guard lock(mutex_);
  const auto found = by_address_.lower_bound(low);
  if (found == by_address_.end()) return {};
  const int64_t room = found->second->blocks[group_.rank()]->size() - (reach.high - reach.low);
  return std::cmp_less_equal(low - found->first, room) ? Ref(*found->second) : Ref<Allocation>();
}

}  // namespace keel::comm
