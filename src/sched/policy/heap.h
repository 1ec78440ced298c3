// A binary heap whose items know their place in it, so that any of them can move or leave.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace keel {

inline constexpr size_t kNotInHeap = SIZE_MAX;

template <class Key, class Item, size_t Item::* place>
class Heap {
 public:
  struct Entry {
    Key key;
    Item* item;
  };

  // Nothing else allocates.
  void reserve(size_t count) {
    if (count > entries_.capacity()) entries_.reserve(2 * count);
  }
  [[nodiscard]] size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] const Entry* top() const noexcept { return entries_.empty() ? nullptr : entries_.data(); }

  // Adds the item, or moves it.
  void set(Item& item, Key key) noexcept {
    if (item.*place == kNotInHeap) {
      entries_.emplace_back();
      item.*place = entries_.size() - 1;
    } else if (entries_[item.*place].key == key) {
      return;
    }
    settle(item.*place, {key, &item});
  }

  void erase(Item& item) noexcept {
    const size_t hole = item.*place;
    if (hole == kNotInHeap) return;
    item.*place = kNotInHeap;
    const Entry last = entries_.back();
    entries_.pop_back();
    if (hole < entries_.size()) settle(hole, last);
  }

  // The least item that passes the test. It costs as much as there are lesser ones that fail.
  template <class Test>
  [[nodiscard]] Item* first(const Test& test) const noexcept {
    const Entry* found = first_below(0, test);
    return found ? found->item : nullptr;
  }

 private:
  template <class Test>
  [[nodiscard]] const Entry* first_below(size_t index, const Test& test) const noexcept {
    if (index >= entries_.size()) return nullptr;
    if (test(*entries_[index].item)) return &entries_[index];
    const Entry* left = first_below(2 * index + 1, test);
    const Entry* right = first_below(2 * index + 2, test);
    return !left || (right && right->key < left->key) ? right : left;
  }

  void put(size_t index, const Entry& entry) noexcept {
    entries_[index] = entry;
    entry.item->*place = index;
  }

  void settle(size_t hole, const Entry& entry) noexcept {
    for (; hole > 0 && entry.key < entries_[(hole - 1) / 2].key; hole = (hole - 1) / 2) {
      put(hole, entries_[(hole - 1) / 2]);
    }
    for (size_t child = 2 * hole + 1; child < entries_.size(); child = 2 * hole + 1) {
      if (child + 1 < entries_.size() && entries_[child + 1].key < entries_[child].key) ++child;
      if (!(entries_[child].key < entry.key)) break;
      put(hole, entries_[child]);
      hole = child;
    }
    put(hole, entry);
  }

  std::vector<Entry> entries_;
};

}  // namespace keel
