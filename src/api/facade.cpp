#include "api/facade.h"

#include <dlfcn.h>

#include <array>

#include "base/log.h"

namespace keel {
namespace {

const char* kind_name(Kind kind) {
  constexpr std::array kNames = {
      "a keel_device",   "a keel_event",        "a keel_facts",  "a keel_graph", "a keel_group",  "a keel_link",
      "a keel_listener", "a keel_message",      "a keel_op",     "a keel_queue", "a keel_region", "a keel_registration",
      "a keel_share",    "a keel_subscription", "a keel_tensor", "a keel_trace", "a keel_watch"};
  const uint32_t index = static_cast<uint32_t>(kind) - static_cast<uint32_t>(Kind::device);
  return index < kNames.size() ? kNames[index] : "something that is not a Keel handle";
}

const char* library_at(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fname : "which has been unloaded";
}

}  // namespace

void refuse_handle(const void* handle, Kind expected, const char* argument) {
  const auto* object = static_cast<const Object*>(handle);
  if (!object || object->kind() != expected) {
    refuse("{}: expected {}, got {}", argument, kind_name(expected), object ? kind_name(object->kind()) : "NULL");
  }
  if (!is_own(object, expected)) {
    const std::string message = format("{}: this handle belongs to another copy of Keel, {}, and the call reached {}",
                                       argument, library_at(virtual_table_of(handle)), library_at(library_start));
    log(KEEL_LOG_ERROR, "{}", message);  // The caller's keel_last_error() may be the other copy's too.
    refuse("{}", message);
  }
  fail(KEEL_CLOSED, "{}: this handle belongs to the process before fork(); make a new one", argument);
}

keel_status retain_handle(void* handle, Kind kind, const char* argument) noexcept {
  return guard([&] {
    const auto* object = static_cast<const Object*>(handle);
    if (!is_own(object, kind) || object->inherited()) refuse_handle(handle, kind, argument);
    object->retain();
  });
}

keel_status release_handle(void* handle, Kind kind, const char* argument) noexcept {
  return guard([&] {
    const auto* object = static_cast<const Object*>(handle);
    if (!object) return;
    if (!is_own(object, kind)) refuse_handle(handle, kind, argument);
    if (!object->inherited()) object->release();
  });
}

std::span<const keel_attr> named_values(const keel_attr* first, size_t count, const char* argument,
                                        const char* count_argument) {
  const std::span<const keel_attr> values = items(first, count, argument, count_argument, KEEL_MAX_ATTRS);
  for (const keel_attr& value : values) check_attr(value, argument);
  return values;
}

Deadline deadline_of(int64_t timeout_ns) {
  if (timeout_ns < KEEL_FOREVER) refuse("timeout_ns: expected 0 or more, or KEEL_FOREVER, got {}", timeout_ns);
  return Deadline::after(timeout_ns);
}

}  // namespace keel
