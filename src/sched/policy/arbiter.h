// Decides who has a processor: among one process's queues, and against the claims of other processes.
//
// It is told the time and each change, and then asked to `decide`. A step costs the logarithm of the number of queues.
#pragma once

#include <span>
#include <vector>

#include "sched/policy/claim.h"
#include "sched/policy/heap.h"
#include "sched/policy/policies.h"

namespace keel {

// A queue, as the arbiter keeps it.
struct Contender {
  static constexpr int64_t kUnset = 0;

  Contender(int32_t given_width, int32_t given_capacity) : width(given_width), capacity(given_capacity) {}

  [[nodiscard]] bool contends() const { return rank_place != kNotInHeap; }
  [[nodiscard]] int64_t waiting_ns(int64_t now) const { return waited_ns + (waits ? now - waiting_since : 0); }

  const int32_t width;  // How much of the processor one launch takes, and how much of it there is.
  const int32_t capacity;
  Urgency urgency;
  Account account;
  Verdict verdict;
  bool wants = false;  // It has more to launch.
  bool launching = false;
  bool waits = false;
  int32_t holds = 0;              // Launches that the device has not finished.
  int32_t brief_holds = 0;        // Those of them that take the device less time than the host needs for a launch.
  int32_t brisk_returns = 0;      // How often in a row it came back at once after running dry.
  int64_t launch_until = kNever;  // When the launch under way stops by itself.
  int64_t device_ns = 0;
  int64_t waited_ns = 0;
  int64_t waiting_since = 0;
  size_t rank_place = kNotInHeap;
  size_t timer_place = kNotInHeap;
};

class Arbiter {
 public:
  // A caller who alternates between submitting and waiting keeps the device through gaps of up to this long.
  static constexpr int64_t kGraceNs = 500'000;

  // A device with a `window` holds that many launches, and does them in order. 0 is for the host.
  explicit Arbiter(size_t window) : window_(window) {}

  // Makes room for so many contenders. Nothing else allocates.
  void reserve(size_t count);
  [[nodiscard]] const Policy& policy() const { return *policy_; }
  // Every contender needs an `update` afterwards.
  void set_policy(const Policy& policy) {
    policy_ = &policy;
    account_.virtual_time = virtual_clock_ = 0;
  }
  void set_process_share(int64_t share);
  void set_keenest(int32_t priority, int64_t deadline_ns);

  [[nodiscard]] int64_t now() const { return now_; }
  // Charges whoever has had the device since the last call.
  void advance(int64_t now);
  void update(Contender& contender, const Urgency& urgency, bool wants);
  // A launch begins, its call returns, and the device finishes it. Each needs an `update` afterwards.
  void begin(Contender& contender);
  void issued(Contender& contender, bool is_brief = false);
  void finished(Contender& contender, bool was_brief = false);
  // Keeps its place for a moment, if it has been coming back at once.
  // The urgency is that which its next command would have.
  bool anticipate(const Contender& contender, const Urgency& urgency);
  void stop_anticipating() { expected_ = {}; }

  // The others' claims, which last until the next call, and this process's own.
  void observe(std::span<const Claim> rivals);
  [[nodiscard]] Claim claim() const;

  struct Decision {
    Contender* leader = nullptr;  // First in line.
    bool may_launch = false;
    int64_t alarm = kNever;  // When to decide again, if no launch of this process will end by then.
  };
  void decide();
  [[nodiscard]] const Decision& decision() const { return decision_; }
  // Whether nobody here has the device, wants it or is expected back, except perhaps this one.
  [[nodiscard]] bool is_free_for(const Contender& contender) const {
    return ranks_.size() == 0 && (expected_.until <= now_ || expected_.who == &contender);
  }
  // Has any alarm come by then.
  void look_again_by(int64_t time) { look_again_by_ = time; }

  // These go by the latest decision.
  [[nodiscard]] std::span<Contender* const> holders() const { return holders_; }
  [[nodiscard]] bool must_yield(const Contender& holder) const;
  [[nodiscard]] int64_t bound(const Contender& holder) const;
  // Whether a queue that is idle now could outrank it, if only its thread could get a core.
  [[nodiscard]] bool may_be_outranked(const Contender& holder) const;
  // Whether work of a more urgent tier is running or waiting.
  [[nodiscard]] bool outranked(Urgency urgency) const;
  // As the latest queue to contend saw it.
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t device_ns() const { return device_ns_; }

 private:
  // A queue that has run dry, and is expected back.
  struct Expected {
    const Contender* who = nullptr;  // Only compared.
    Urgency urgency;
    Rank rank;
    int32_t width = 0;
    int64_t until = 0;
  };
  struct Obstacle {
    int64_t width = 0;
    int64_t until = kNever;
  };

  void judge(Contender& contender);
  void change_urgency(Contender& contender, const Urgency& urgency);
  void enter(Contender& contender);
  void charge(Contender& contender, int64_t ns);
  void charge_process(const Urgency& urgency, int64_t ns);
  [[nodiscard]] int64_t tier_of(const Urgency& urgency, const Account& account = {}) const;
  [[nodiscard]] Urgency process_urgency(Urgency urgency) const;
  [[nodiscard]] Rank process_rank(const Urgency& urgency, int64_t tier) const;
  [[nodiscard]] std::optional<int64_t> pace() const;
  [[nodiscard]] Expected best() const;
  [[nodiscard]] Obstacle ahead_of(const Contender& contender) const;
  [[nodiscard]] bool has_room_for(const Contender& leader) const;
  [[nodiscard]] int64_t next_timer() const { return timers_.top() ? timers_.top()->key : kNever; }

  const size_t window_;
  const Policy* policy_ = kPolicies.data();
  int64_t now_ = 0;
  Heap<Rank, Contender, &Contender::rank_place> ranks_;
  Heap<int64_t, Contender, &Contender::timer_place> timers_;
  std::vector<Contender*> holders_;  // One entry a launch, oldest first.
  int64_t launching_width_ = 0;
  // Where a contender would be that had got its share exactly. Brief ones come and go without ending a turn, and so
  // without moving the pace.
  int64_t virtual_clock_ = 0;
  int64_t total_share_ = 0;
  Expected expected_;
  Decision decision_;
  int64_t equals_until_ = 0;  // Until then, an equal that was here lately may be on its way back.
  int64_t look_again_by_ = 0;
  int64_t capacity_ = 1;
  bool contested_ = false;
  int32_t top_priority_ = 0;
  int64_t least_deadline_ns_ = kNever;

  std::span<const Claim> rivals_;
  const Claim* first_rival_ = nullptr;
  Account account_;  // The whole process's, against rivals.
  int64_t process_share_ = kWhole;
  bool claiming_ = false;
  int64_t device_ns_ = 0;
};

}  // namespace keel
