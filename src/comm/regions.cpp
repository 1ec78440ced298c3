#include "comm/regions.h"

#include "comm/route.h"

namespace keel::comm {

Region& Regions::add(const keel_transport& table, void* connection, std::byte* address, int64_t bytes) {
  decltype(by_address_) fresh{{address, Region{bytes}}};
  Region& region = fresh.begin()->second;
  if (table.region_create && bytes > 0) {
    check_transport(table.region_create(connection, address, bytes, &region.native));
  }
  by_address_.merge(fresh);
  return region;
}

void Regions::unregister(Region& region) noexcept {
  region.registered = false;
  has_unused_ |= --region.users == 0;
}

// Only the nearest region below a span is tried. Missing another that overlaps it costs speed and nothing else.
void Regions::find_for(Request& request) {
  for (keel_span& span : request.pieces.spans()) {
    auto* const address = static_cast<std::byte*>(span.address);
    const auto above = by_address_.upper_bound(address);
    if (above == by_address_.begin()) continue;
    auto& [start, region] = *std::prev(above);
    if (!region.registered || !region.native || address + span.bytes > start + region.bytes) continue;
    if (request.regions.empty() || request.regions.back() != &region) {
      request.regions.push_back(&region);
      ++region.users;
    }
    span.region = region.native;
  }
}

void Regions::release(Request& request) noexcept {
  for (Region* region : request.regions) has_unused_ |= --region->users == 0;
  request.regions.clear();
}

void Regions::destroy_unused(const keel_transport& table, void* connection) noexcept {
  if (!std::exchange(has_unused_, false)) return;
  std::erase_if(by_address_, [&](const auto& entry) {
    const Region& region = entry.second;
    if (region.users == 0 && region.native && connection) table.region_destroy(connection, region.native);
    return region.users == 0;
  });
}

}  // namespace keel::comm
