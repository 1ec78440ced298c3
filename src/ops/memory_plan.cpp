#include "ops/memory_plan.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/layout.h"

namespace keel {
namespace {

// Best fit, with neighbouring holes merged.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second)) best = hole;
    }
    if (best != holes_.end()) {
      const auto [offset, room] = *best;
      holes_.erase(best);
      if (room > bytes) holes_.emplace(offset + bytes, room - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_) {
      offset = holes_.rbegin()->first;
      holes_.erase(offset);
    }
    size_ = offset + bytes;
    if (size_ > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the workspace would pass 2^48 bytes");
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (const auto after = holes_.find(offset + bytes); after != holes_.end()) {
      bytes += after->second;
      holes_.erase(after);
    }
    const auto hole = holes_.emplace(offset, bytes).first;
    if (hole == holes_.begin()) return;
    if (const auto before = std::prev(hole); before->first + before->second == offset) {
      before->second += bytes;
      holes_.erase(hole);
    }
  }

  [[nodiscard]] int64_t size() const noexcept { return size_; }

 private:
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
