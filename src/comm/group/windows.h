// Memory of which every rank has a block, and has mapped the others'. Collectives read tensors there where they lie.
#pragma once

#include <map>
#include <optional>

#include "shmem/segment.h"

namespace keel::comm {

class Windows {
 public:
  using Blocks = std::vector<std::shared_ptr<shmem::Segment>>;  // By rank.
  struct Place {
    uint64_t window;
    int64_t offset;
  };

  explicit Windows(int32_t rank) noexcept : rank_(rank) {}

  // Every rank adds and removes the same ones, between the same two collectives, so they agree on the number given.
  uint64_t add(const Blocks& blocks) {
    const auto added = by_number_.try_emplace(++count_, blocks).first;
    by_address_.emplace(added->second[rank_]->data(), added);
    return count_;
  }
  void remove(uint64_t window) noexcept {
    const auto found = by_number_.find(window);
    if (found == by_number_.end()) return;
    by_address_.erase(found->second[rank_]->data());
    by_number_.erase(found);
  }

  // Of this rank's own memory.
  [[nodiscard]] std::optional<Place> find(const std::byte* first, int64_t bytes) const noexcept {
    const auto found = by_address_.lower_bound(first);
    if (found == by_address_.end()) return std::nullopt;
    const auto offset = reinterpret_cast<intptr_t>(first) - reinterpret_cast<intptr_t>(found->first);
    if (offset > found->second->second[rank_]->size() - bytes) return std::nullopt;
    return Place{found->second->first, offset};
  }
  // Null unless all of the bytes are in that rank's block.
  [[nodiscard]] const std::byte* locate(int32_t rank, Place place, int64_t bytes) const noexcept {
    const auto found = by_number_.find(place.window);
    if (found == by_number_.end()) return nullptr;
    const shmem::Segment& block = *found->second[rank];
    return place.offset >= 0 && place.offset <= block.size() - bytes ? block.data() + place.offset : nullptr;
  }

 private:
  using ByNumber = std::map<uint64_t, Blocks>;

  int32_t rank_;
  uint64_t count_ = 0;
  ByNumber by_number_;
  std::map<const std::byte*, ByNumber::const_iterator, std::greater<>> by_address_;
};

}  // namespace keel::comm
