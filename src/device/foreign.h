// The driver of a processor that the program works by other means, and that Keel only schedules.
#pragma once

#include <keel/driver.h>

#include <string_view>

namespace keel {

inline constexpr std::string_view kForeignPrefix = "foreign:";

// Whether a driver could have this name, and a board could show it.
bool is_foreign_name(std::string_view name) noexcept;
const keel_driver& foreign_table() noexcept;

}  // namespace keel
