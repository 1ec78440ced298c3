// The importer's side. Nothing that the exporter says is used unchecked.
#pragma once

#include "device/tensor.h"
#include "sched/event.h"

namespace keel::share {

Ref<Tensor> import_tensor(Device& device, std::string_view token, Deadline deadline);
Ref<Event> import_event(std::string_view token, Deadline deadline);

}  // namespace keel::share
