// What one token stands for, and who may have it.
#pragma once

#include "sched/event.h"
#include "share/block.h"
#include "share/protocol.h"

namespace keel::share {

class Offer {
 public:
  Offer(const Tensor& tensor, std::span<const keel_attr> options);
  Offer(Event& event, std::span<const keel_attr> options);

  // What the exporter must keep for an importer, until the channel closes.
  struct Duty {
    std::shared_ptr<Block> loan;
    Ref<Event> event;  // It had not ended.
  };
  // Sends the reply, which may be a refusal.
  Duty answer(const Request& request, const shmem::Channel& channel);

  [[nodiscard]] Subject subject() const noexcept { return subject_; }
  void revoke() noexcept;
  [[nodiscard]] Ref<Facts> facts();

 private:
  void admit(const Request& request, pid_t pid) const;

  Subject subject_;
  std::vector<int64_t> pids_;  // Empty for any.
  TensorGrant tensor_;

  std::mutex mutex_;
  std::shared_ptr<Block> block_;  // Both are null once it is revoked.
  Ref<Event> event_;
  int64_t imports_ = 0;
  int64_t refusals_ = 0;
};

}  // namespace keel::share
