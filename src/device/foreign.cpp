#include "device/foreign.h"

#include <algorithm>

#include "base/callback.h"
#include "base/error.h"

namespace keel {
namespace {

constexpr size_t kLongestName = 48;

template <class... Arguments>
keel_status succeed(Arguments... /*unused*/) noexcept {
  return KEEL_OK;
}

template <class... Arguments>
void ignore(Arguments... /*unused*/) noexcept {}

template <class... Arguments>
keel_status decline(Arguments... /*unused*/) noexcept {
  return fail_callback(KEEL_UNSUPPORTED, "a foreign device has no memory or operators: open it without 'foreign:'");
}

keel_status count_devices(int32_t* out_count) noexcept {
  *out_count = INT32_MAX;
  return KEEL_OK;
}

// With no memory and no program, Keel never comes to the other slots.
constexpr keel_driver kTable{
    .size = sizeof(keel_driver),
    .device_count = count_devices,
    .device_open = succeed,
    .device_close = ignore,
    .allocate = decline,
    .stream_create = succeed,
    .stream_destroy = ignore,
    .supports = decline,
    .prepare = decline,
};

}  // namespace

bool is_foreign_name(std::string_view name) noexcept {
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  return !name.empty() && name.size() <= kLongestName && name != "host" && name != "auto" &&
         std::ranges::all_of(name, is_plain);
}

const keel_driver& foreign_table() noexcept { return kTable; }

}  // namespace keel
