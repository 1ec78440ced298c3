// The queues that a context lends to its calls without a queue: one for each that has been under way at once.
//
// Borrowing one that exists takes no lock. A thread comes back to the one that it had, so threads that call side by
// side share no cache line that is written, and each finds its workspace in its own core's cache.
#pragma once

#include <list>

#include "sched/engine.h"

namespace keel {

class DirectQueues {
  struct Seat {
    Seat* next = nullptr;
    size_t index = 0;
    std::atomic<std::thread::id> user;        // The latest.
    std::atomic<int64_t> workspace_bytes{0};  // The queue's, which only its user may look at.
    Ref<Queue> queue;                         // Null once it is closed, and it then stays taken.
    alignas(64) std::atomic<bool> taken{true};
  };

 public:
  // A queue for one call, with a workspace of at least so many bytes.
  class Lease {
   public:
    Lease(DirectQueues& queues, int64_t workspace_bytes);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { seat_.taken.store(false, std::memory_order_release); }

    [[nodiscard]] Queue& queue() const noexcept { return *seat_.queue; }
    // It differs from that of any other lease just now, and is small.
    [[nodiscard]] size_t index() const noexcept { return seat_.index; }

   private:
    explicit Lease(Seat& seat) noexcept : seat_(seat) {}
    Seat& seat_;
  };

  DirectQueues(const Device& device, Engine& engine, const TermsChange& terms) : device_(device), engine_(engine) {
    terms.apply_to(terms_);
  }
  DirectQueues(const DirectQueues&) = delete;
  DirectQueues& operator=(const DirectQueues&) = delete;
  ~DirectQueues();

  [[nodiscard]] Terms terms();
  void configure(const TermsChange& change);
  // Has `count` of them ready with so much workspace. `touch` has the system find its pages now too.
  void reserve(size_t count, int64_t workspace_bytes, bool touch);
  // Once the device is marked closed: lets go of each as its call ends. False if the deadline comes first.
  [[nodiscard]] bool close(Deadline deadline);

 private:
  Seat& take(int64_t workspace_bytes);
  Seat& add();
  [[nodiscard]] bool close_free_seats();

  const Device& device_;
  Engine& engine_;
  std::atomic<Seat*> first_{nullptr};
  std::mutex mutex_;
  Terms terms_;
  std::list<Seat> seats_;
  std::optional<Engine::Summons> summons_;  // While closing: has unscheduled calls stop, and find that out.
};

}  // namespace keel
