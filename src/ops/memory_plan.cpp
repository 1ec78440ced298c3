#include "ops/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/layout.h"

namespace keel {
namespace {

// Best fit, with neighbouring holes merged.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [room, offset] = *best;
      remove(offset);
      if (room > bytes) add(offset + bytes, room - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_) {
      offset = holes_.rbegin()->first;
      remove(offset);
    }
    size_ = offset + bytes;
    if (size_ > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the workspace would pass 2^48 bytes");
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (holes_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove(offset);
      }
    }
    add(offset, bytes);
  }

  [[nodiscard]] int64_t size() const noexcept { return size_; }

 private:
  void add(int64_t offset, int64_t bytes) {
    holes_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  // Gives the hole's size.
  int64_t remove(int64_t offset) {
    const int64_t bytes = holes_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::set<std::pair<int64_t, int64_t>> by_size_;
  std::map<int64_t, int64_t> holes_;  // Bytes, by offset.
  int64_t size_ = 0;
};

}  // namespace

int64_t plan_memory(std::span<Lifetime> lifetimes) {
  Arena arena;
  std::multimap<size_t, const Lifetime*> live;  // By last step.
  for (Lifetime& lifetime : lifetimes) {
    if (lifetime.bytes == 0) continue;
    for (; !live.empty() && live.begin()->first < lifetime.first_step; live.erase(live.begin())) {
      arena.give_back(live.begin()->second->offset, round_up(live.begin()->second->bytes, kAlignment));
    }
    lifetime.offset = arena.take(round_up(lifetime.bytes, kAlignment));
    live.emplace(lifetime.last_step, &lifetime);
  }
  return arena.size();
}

}  // namespace keel
