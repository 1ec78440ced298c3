#include "drivers/cuda/events.h"

namespace keel::cuda {

void Events::Return::operator()(CUevent event) const noexcept {
  const std::lock_guard lock(events->mutex_);
  if (guard([&] { events->idle(timed).push_back(event); }) != KEEL_OK) cu().cuEventDestroy_v2.unchecked(event);
}

Events::Loan Events::lend(bool timed) {
  CUevent event = nullptr;
  if (const std::lock_guard lock(mutex_); !idle(timed).empty()) {
    event = idle(timed).back();
    idle(timed).pop_back();
  }
  if (!event) cu().cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  return {event, {this, timed}};
}

void Events::empty() noexcept {
  const std::lock_guard lock(mutex_);
  for (const bool timed : {false, true}) {
    for (CUevent event : std::exchange(idle(timed), {})) cu().cuEventDestroy_v2.unchecked(event);
  }
}

}  // namespace keel::cuda
