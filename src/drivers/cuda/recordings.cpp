#include "drivers/cuda/recordings.h"

#include <algorithm>
#include <bit>

namespace keel::cuda {
namespace {

bool same_address(const keel_buffer& one, const keel_buffer& other) noexcept {
  return address_of(one) == address_of(other);
}

}  // namespace

// It only has to be quick, since a recording is compared in full.
uint64_t Occasion::hash() const noexcept {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t mixed = stream;
  const auto add = [&](uint64_t word) { mixed = std::rotl(mixed, 23) + word * kOdd; };
  for (const gpu::Position& position : {slice.begin, slice.end}) {
    add(position.step);
    add(position.group);
  }
  for (const keel_buffer& buffer : frame.buffers) add(address_of(buffer));
  add(address_of(frame.scratch));
  add(address_of(frame.fault));
  return mixed;
}

bool Recordings::Recording::is_of(const Occasion& occasion) const noexcept {
  return stream == occasion.stream && slice.begin == occasion.slice.begin && slice.end == occasion.slice.end &&
         same_address(scratch, occasion.frame.scratch) && same_address(fault, occasion.frame.fault) &&
         std::ranges::equal(buffers, occasion.frame.buffers, same_address);
}

Recordings& Recordings::of(const gpu::Plan& plan) {
  if (!plan.recordings) plan.recordings = std::make_shared<Recordings>();
  return *static_cast<Recordings*>(plan.recordings.get());
}

Recordings::Found Recordings::find(const Occasion& occasion) {
  const uint64_t hash = occasion.hash();
  ++uses_;
  for (Recording& recording : recordings_) {
    if (recording.hash != hash || !recording.is_of(occasion)) continue;
    recording.last_used = uses_;
    return {recording.graph};
  }
  if (std::ranges::find(seen_, hash) != seen_.end()) return {.is_due = make_room()};
  seen_[sightings_++ % seen_.size()] = hash;
  return {};
}

// Only one that has long been idle gives way, or a cycle of more than kMost would be recorded at every launch.
bool Recordings::make_room() {
  constexpr uint64_t kLongIdle = 16 * kMost;
  if (recordings_.size() < kMost) return true;
  const auto oldest = std::ranges::min_element(recordings_, {}, &Recording::last_used);
  if (uses_ - oldest->last_used < kLongIdle) return false;
  recordings_.erase(oldest);  // CUDA lets its launches finish.
  return true;
}

void Recordings::add(const Occasion& occasion, Graph graph) {
  if (!make_room()) return;
  const gpu::Frame& frame = occasion.frame;
  recordings_.push_back({occasion.hash(), occasion.stream, occasion.slice,
                         std::vector(frame.buffers.begin(), frame.buffers.end()), frame.scratch, frame.fault,
                         std::move(graph), uses_});
}

}  // namespace keel::cuda
