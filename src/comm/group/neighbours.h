// The ranks of a group that share this machine: their segments, their sleep, their deaths and their common failure.
//
// They are numbered among themselves here. Every call is safe from any thread.
#pragma once

#include <optional>

#include "base/error.h"
#include "comm/group/layout.h"
#include "comm/group/meeting.h"
#include "shmem/pulse.h"
#include "shmem/segment.h"

namespace keel::comm {

class Neighbours {
 public:
  // Collective. `meeting` lacks only its descriptors. Each segment has `slot_bytes` for each slot.
  Neighbours(Meeting meeting, int64_t slot_bytes);
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours();

  [[nodiscard]] int32_t own() const noexcept { return own_; }
  [[nodiscard]] int32_t count() const noexcept { return static_cast<int32_t>(desks_.size()); }
  [[nodiscard]] Letter& slot(int32_t local, uint32_t round) const noexcept {
    return *reinterpret_cast<Letter*>(reinterpret_cast<std::byte*>(desks_[local] + 1) + round % kSlots * slot_bytes_);
  }

  [[nodiscard]] bool has_failed() const noexcept { return common_->failure.load(std::memory_order_acquire) != KEEL_OK; }
  [[nodiscard]] Error failure() const;
  // False if the group had failed already.
  bool fail(keel_status status, std::string_view message) noexcept;
  [[nodiscard]] bool has_left(int32_t local) const noexcept { return desks_[local]->left.load() != 0; }
  // The group's rank of one that died without leaving.
  [[nodiscard]] std::optional<int32_t> find_dead() const noexcept;

  // Sleeps until a ring, or for a short while, unless `ready` gives true. With a `writer`, its next letter is a ring.
  void sleep(std::optional<int32_t> writer, const std::function<bool()>& ready, Deadline deadline) const;
  void ring(int32_t local) const noexcept;
  // Ends this rank's own sleeps.
  void rouse() const noexcept;
  // Whether it woke anyone.
  bool ring_for_letter() const noexcept { return sleepers(common_->letter_sleepers) > 0 && ring_readers(); }

 private:
  // Ordered after all that this thread has written.
  static int32_t sleepers(std::atomic<int32_t>& count) noexcept {
#ifdef __SANITIZE_THREAD__  // It does not know fences.
    return count.fetch_add(0);
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return count.load(std::memory_order_relaxed);
#endif
  }
  bool ring_readers() const noexcept;

  int32_t own_;
  int64_t slot_bytes_;
  std::vector<int32_t> ranks_;
  std::shared_ptr<shmem::Pulse> own_pulse_;
  std::vector<shmem::PeerPulse> pulses_;
  std::vector<std::shared_ptr<shmem::Segment>> segments_;
  std::vector<Desk*> desks_;
  Desk* common_ = nullptr;
};

}  // namespace keel::comm
