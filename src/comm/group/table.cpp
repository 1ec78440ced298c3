// A group as drivers see it.
#include "base/callback.h"
#include "base/descriptor.h"
#include "comm/group/exchange.h"
#include "comm/group/group.h"

namespace keel::comm {
namespace {

struct Planned {
  Group& group;
  Exchange exchange;
};

}  // namespace

const Exchange* Group::sole_exchange(const void* host_plan) const noexcept {
  const auto* const planned = static_cast<const Planned*>(host_.sole_exchange(host_plan));
  return planned ? &planned->exchange : nullptr;
}

Group::Table Group::make_table(Group& group) noexcept {
  static constexpr auto kGroupOf = [](const keel_driver_group* table) -> Group& {
    return *static_cast<const Table*>(table)->group;
  };
  Table table{{.size = sizeof(keel_driver_group), .rank = group.post_->rank(), .ranks = group.post_->size()}, &group};
  table.plan = [](const keel_driver_group* self, const keel_collective* collective, void** out_exchange) noexcept {
    return serve([&] {
      const keel_collective known =
          read_descriptor(*collective, KEEL_SIZE_THROUGH(keel_collective, receive_counts), "keel_collective");
      *out_exchange = std::make_unique<Planned>(kGroupOf(self), Exchange(*kGroupOf(self).post_, known)).release();
    });
  };
  table.plan_destroy = [](void* exchange) noexcept { delete static_cast<Planned*>(exchange); };
  table.advance = [](void* exchange, const void* source, void* target, const keel_launch_args* args,
                     int32_t* out_progress) noexcept {
    const Planned& planned = *static_cast<Planned*>(exchange);
    return serve([&] { *out_progress = planned.group.advance(planned.exchange, source, target, args); });
  };
  table.check = [](const keel_driver_group* self) noexcept { return serve([&] { kGroupOf(self).check_lives(); }); };
  table.attach = [](const keel_driver_group* self, void* state, void (*destroy)(void*)) noexcept {
    kGroupOf(self).attached_ = state;
    kGroupOf(self).destroy_attached_ = destroy;
  };
  table.attached = [](const keel_driver_group* self) noexcept { return kGroupOf(self).attached_; };
  return table;
}

}  // namespace keel::comm
