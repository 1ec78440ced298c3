// How far a device's window stretches.
#pragma once

#include <cstddef>

namespace keel {

// Brief launches that a device may hold beyond its window. With fewer, it runs dry while the host hears of each end.
inline constexpr size_t kMostBrief = 14;

}  // namespace keel
