// What the heap's commands have in common.
#pragma once

#include "heap/heap.h"

namespace keel::comm {

class HeapCommand : public Command {
 public:
  [[nodiscard]] bool holds_the_last_of_something() const noexcept override {
    return group_->has_one_reference() || allocation_->group.load(std::memory_order_relaxed) == nullptr;
  }
  void let_go() noexcept override {
    allocation_ = {};
    group_ = {};
  }

 protected:
  HeapCommand(Group& group, Allocation& allocation, std::string_view call)
      : Command(Role::work), group_(group), allocation_(allocation) {
    OperatorTimings& timings = operator_timings(call);
    name = timings.name.c_str();
    timing = &timings.execute;
  }

  static bool is_asked_to_yield(const keel_launch_args& args) noexcept {
    return __atomic_load_n(args.yield, __ATOMIC_RELAXED) != 0;
  }

  Ref<Group> group_;

 private:
  Ref<Allocation> allocation_;
};

}  // namespace keel::comm
