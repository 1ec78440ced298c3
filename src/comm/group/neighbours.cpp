#include "comm/group/neighbours.h"

#include <sched.h>

#include <algorithm>
#include <cstring>

#include "base/fixed_text.h"
#include "base/futex.h"

namespace keel::comm {
namespace {

using shmem::Access;
using shmem::Segment;

// Nobody rings for a death, so a sleeper looks this often.
constexpr int64_t kLongestSleepNs = 50'000'000;

void ring_bell(Desk& desk) noexcept {
  desk.bell.fetch_add(1);
  futex_wake(desk.bell);
}

}  // namespace

Neighbours::Neighbours(Meeting meeting, int64_t slot_bytes)
    : own_(meeting.seat), slot_bytes_(slot_bytes), ranks_(meeting.ranks.begin(), meeting.ranks.end()) {
  const int64_t bytes = static_cast<int64_t>(sizeof(Desk)) + kSlots * slot_bytes;
  const std::shared_ptr<Segment> own = Segment::create(bytes, Segment::Use::plumbing);
  Desk& desk = *new (own->data()) Desk{.magic = kGroupMagic, .version = kGroupVersion};
  try {
    std::vector<shmem::Fd> all;
    if (ranks_.size() > 1) {
      own_pulse_ = shmem::own_pulse();
      const shmem::Fd segment = own->descriptor(Access::read_write);
      const int descriptors[] = {segment.get(), shmem::descriptor_of(*own_pulse_)};
      meeting.descriptors = descriptors;
      all = meet(meeting);
    }
    for (size_t local = 0; local < ranks_.size(); ++local) {
      if (std::cmp_equal(local, own_)) {
        segments_.push_back(own);
      } else {
        segments_.push_back(
            Segment::open(std::move(all[2 * local]), bytes, Access::read_write, Segment::Use::plumbing));
      }
      if (!all.empty()) pulses_.emplace_back(std::move(all[2 * local + 1]));
      const Desk& theirs = *desks_.emplace_back(reinterpret_cast<Desk*>(segments_.back()->data()));
      if (theirs.magic != kGroupMagic || theirs.version != kGroupVersion) {
        keel::fail(KEEL_PROTOCOL_ERROR, "rank {} has shared memory of another version", ranks_[local]);
      }
    }
  } catch (...) {
    desk.left = 1;  // Others may have got this far.
    throw;
  }
  common_ = desks_.front();
}

Neighbours::~Neighbours() {
  desks_[own_]->left = 1;
  for (Desk* desk : desks_) ring_bell(*desk);
}

Error Neighbours::failure() const {
  const keel_status status = common_->failure.load(std::memory_order_acquire);
  const bool known = status == KEEL_INVALID_ARGUMENT || status == KEEL_PEER_CLOSED || status == KEEL_PEER_LOST;
  const char* const text = common_->failure_text;
  return {known ? status : KEEL_PROTOCOL_ERROR, std::string(text, strnlen(text, kTextBytes))};
}

bool Neighbours::fail(keel_status status, std::string_view message) noexcept {
  const bool first = common_->failing.exchange(1) == 0;
  // The first may have died or been stopped part-way, and the caller counts on a failure being there afterwards.
  for (const Deadline patience = Deadline::after(kLongestSleepNs); !first && !patience.passed(); sched_yield()) {
    if (has_failed()) return false;
  }
  common_->failure_text[shortened(message, kTextBytes - 1).copy(common_->failure_text, kTextBytes)] = '\0';
  common_->failure.store(status);
  for (Desk* desk : desks_) ring_bell(*desk);
  return true;
}

std::optional<int32_t> Neighbours::find_dead() const noexcept {
  for (int32_t local = 0; local < std::ssize(pulses_); ++local) {
    if (pulses_[local].has_stopped() && !has_left(local)) return ranks_[local];
  }
  return std::nullopt;
}

void Neighbours::sleep(std::optional<int32_t> writer, const std::function<bool()>& ready, Deadline deadline) const {
  class Asleep {
   public:
    explicit Asleep(std::atomic<int32_t>& count) noexcept : count_(count) {
      ++count_;
      (void)sleepers(count_);  // For its fence: `ready` only acquires, which Arm may do before the count rises.
    }
    Asleep(const Asleep&) = delete;
    Asleep& operator=(const Asleep&) = delete;
    ~Asleep() { --count_; }

   private:
    std::atomic<int32_t>& count_;
  };

  Desk& desk = *desks_[own_];
  const uint32_t rung = desk.bell.load();
  if (writer) desk.awaits = *writer + 1;
  const Asleep asleep(writer ? common_->letter_sleepers : desk.sleepers);
  if (!ready() && !has_failed()) {
    futex_wait(desk.bell, rung, Deadline::at(std::min(deadline.ns(), now_ns() + kLongestSleepNs)));
  }
}

void Neighbours::ring(int32_t local) const noexcept {
  if (sleepers(desks_[local]->sleepers) > 0) ring_bell(*desks_[local]);
}

void Neighbours::rouse() const noexcept { ring_bell(*desks_[own_]); }

bool Neighbours::ring_readers() const noexcept {
  bool any = false;
  for (Desk* desk : desks_) {
    int32_t writer = own_ + 1;
    if (desk->awaits.load() != writer || !desk->awaits.compare_exchange_strong(writer, 0)) continue;
    ring_bell(*desk);
    any = true;
  }
  return any;
}

}  // namespace keel::comm
