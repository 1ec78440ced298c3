// Finds what waits for a tag without passing all that waits for others. A link builds one only when a search gets long.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace keel::comm {

// A place in a ring. It leaves by itself, so that whatever removes its owner from a list need not know of the index.
class RingLink {
 public:
  RingLink() = default;
  RingLink(const RingLink&) = delete;
  RingLink& operator=(const RingLink&) = delete;
  ~RingLink() { leave(); }

  [[nodiscard]] bool is_linked() const noexcept { return next_ != this; }
  [[nodiscard]] const RingLink* next() const noexcept { return next_; }

  void join_before(RingLink& other) noexcept {
    next_ = &other;
    previous_ = other.previous_;
    previous_->next_ = other.previous_ = this;
  }
  void leave() noexcept {
    if (!is_linked()) return;
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = previous_ = this;
  }

 private:
  RingLink* previous_ = this;
  RingLink* next_ = this;
};

template <class Item>
struct TagEntry : RingLink {
  Item item{};
  uint64_t order = 0;
};

template <class Item>
class TagIndex {
 public:
  using Entry = TagEntry<Item>;

  // Items come oldest first. One that is not `exact` may match any tag.
  void add(Entry& entry, Item item, uint64_t tag, bool exact) {
    if (!rings_) rings_ = std::make_unique<Rings>();
    entry.item = item;
    entry.order = next_order_++;
    entry.join_before(exact ? ring_of(tag) : inexact_);
  }

  // The oldest that `matches` accepts, among those that may be for `tag`; or else `none`. Something has been added.
  template <class Matches>
  [[nodiscard]] Item find(uint64_t tag, Item none, Matches matches) {
    const Entry* oldest = nullptr;
    for (const RingLink* ring : {&ring_of(tag), &inexact_}) {
      for (const RingLink* link = ring->next(); link != ring; link = link->next()) {
        const auto* const entry = static_cast<const Entry*>(link);
        if (oldest && oldest->order < entry->order) break;
        if (!matches(*entry->item)) continue;
        oldest = entry;
        break;
      }
    }
    return oldest ? oldest->item : none;
  }

 private:
  static constexpr int kRingBits = 12;
  using Rings = std::array<RingLink, size_t{1} << kRingBits>;

  RingLink& ring_of(uint64_t tag) noexcept { return (*rings_)[(tag * 0x9E37'79B9'7F4A'7C15) >> (64 - kRingBits)]; }

  std::unique_ptr<Rings> rings_;
  RingLink inexact_;
  uint64_t next_order_ = 0;
};

}  // namespace keel::comm
