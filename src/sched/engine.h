// The scheduler of one processor, shared by all of its contexts.
//
// One lock guards every queue. A queue moves by tasks, which run outside the lock on a caller who is waiting for that
// queue or, failing that, on one of the engine's threads. Whoever changes a queue calls `refresh` for it, and then
// `reschedule` before letting go of the lock, so no task is ever left with nobody to notice it. A submitter may leave
// that to a napping thread: see kNapNs.
#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "base/facts.h"
#include "base/time.h"
#include "sched/queue.h"
#include "sched/workers.h"

namespace keel {

class Member;
struct Mail;

class Engine {
 public:
  explicit Engine(ProcessorId id);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }

  // In engine.cpp: what callers ask of a queue.

  // Grows the queue's workspace.
  void reserve(Queue& queue, int64_t bytes);
  void submit(const Device& device, Queue& queue, Ref<Command> command);
  // Submits to an idle queue and does the work on this thread, as far as that is possible.
  void run(const Device& device, Queue& queue, Ref<Command> command, bool solo);

  // It is 0 while there is nothing to decide for a solo call: no other kind has work, all are equals, and there is no
  // domain. So it serves as the yield word of a run that the engine is not told of.
  [[nodiscard]] const uint32_t* contest_word() const noexcept { return &contested_; }
  // Sets that word for as long as it lives.
  class Summons {
   public:
    explicit Summons(Engine& engine) noexcept : engine_(engine) { engine.count_summons(1); }
    Summons(const Summons&) = delete;
    Summons& operator=(const Summons&) = delete;
    ~Summons() { engine_.count_summons(-1); }

   private:
    Engine& engine_;
  };

  // These give false if the deadline comes first.
  [[nodiscard]] bool wait(Queue& queue, uint64_t sequence, Deadline deadline);
  [[nodiscard]] bool synchronize(Queue& queue, Deadline deadline);
  [[nodiscard]] bool flush(Queue& queue, Deadline deadline);
  [[nodiscard]] bool synchronize(const Device& device, Deadline deadline);
  [[nodiscard]] bool drain(Device& device, Deadline deadline);

  // In control.cpp: adding, changing and stopping queues.

  void add(Queue& queue);
  // Its commands still run, and its failure is then its device's.
  void release(Queue& queue) noexcept;
  void configure(Queue& queue, const TermsChange& wanted) noexcept;
  [[nodiscard]] bool suspend(Queue& queue, Deadline deadline);
  void resume(Queue& queue) noexcept;
  void cancel(Queue& queue) noexcept;
  void cancel(Queue& queue, Command& command) noexcept;
  void reset(Queue& queue) noexcept;
  [[nodiscard]] bool should_yield(const Queue& queue) noexcept;
  [[nodiscard]] int32_t turn_of(const Queue& queue) noexcept;
  [[nodiscard]] bool yield(Queue& queue, Deadline deadline);
  [[nodiscard]] Ref<Facts> facts(const Queue& queue);

  // For the statistics.
  void describe_queue_times(Facts& queues);
  void reset_queue_times() noexcept;

  // In inheritance.cpp.

  void lend(Queue& queue, uint64_t sequence, Loan& loan, const Urgency& urgency) noexcept;
  void recall(Queue& queue, Loan& loan) noexcept;

  // In membership.cpp: contexts, the policy and the domain.

  // `contended` is the device whose turns it takes in a domain.
  void context_opened(const ContextOptions& options, std::string_view contended);
  // The last one joins the threads and leaves the domain, unless it is on one of those threads.
  void context_closed(bool asked_for_policy) noexcept;
  // It lasts until all who asked for it have closed. Another is refused meanwhile.
  void choose_policy(const Policy& policy, bool asked_before);
  void describe(Facts& facts);
  [[nodiscard]] bool idle() noexcept;

  // In dispatch.cpp.

  // The driver can go on with its blocked commands.
  void wake() noexcept;
  // What the queue's errand awaits has ended.
  void unpark(Queue& queue) noexcept;

 private:
  enum class Task : uint8_t { none, launch, retire, begin, forward_cancel, call, end };

  // Waking a worker costs a fifth of a small launch, and is in vain if the submitter is about to wait and launch it.
  // So while commands keep coming for a device, a worker sleeps only this long, and such a submitter leaves it asleep.
  static constexpr int64_t kNapNs = 200'000;

  // The lock, with what must be done once it is released: destructors may call the driver, or other engines.
  class Turn {
   public:
    explicit Turn(Engine& engine) : lock(engine.mutex_), engine_(engine) { engine.tick(); }
    // For one who may have no need of the time.
    Turn(Engine& engine, std::defer_lock_t /*tick*/) : lock(engine.mutex_), engine_(engine) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { unlock(); }
    void unlock() noexcept;
    void relock() noexcept;
    [[nodiscard]] bool has_debts() const noexcept { return ended || retired || (engine_.owing_ && !engine_.lending_); }

    std::unique_lock<std::mutex> lock;
    Ref<Command> ended;
    Ref<Queue> retired;

   private:
    Engine& engine_;
  };
  class CallbackLoan;

  void tick() noexcept { arbiter_.advance(now_ns()); }
  [[nodiscard]] const Arbiter::Decision& decision() const noexcept { return arbiter_.decision(); }
  void stop_waiting(Queue& queue) noexcept;
  void enqueue(Queue& queue, Ref<Command> command) noexcept;
  void publish_contest() noexcept;
  void count_summons(int32_t change) noexcept;
  void drop_own_expectation() noexcept;
  enum class Until : uint8_t { ended, issued };
  bool wait(Turn& turn, Queue& queue, uint64_t sequence, Deadline deadline, Until until = Until::ended);
  bool finish_unless_interrupted(Turn& turn, Queue& queue, Interrupt::Clock& clock);
  bool wait_for_all(Turn& turn, const Device& device, Deadline deadline);
  void sleep(Turn& turn, Queue& queue, Deadline deadline);
  static void refuse_to_wait_for_self(const Queue& queue);

  void retire_if_done(Turn& turn, Queue& queue) noexcept;
  void change(Queue& queue, const Terms& terms) noexcept;
  void set_suspended(Queue& queue, bool suspended) noexcept;
  void cancel_all(Queue& queue) noexcept;
  void update_keenest() noexcept;
  [[nodiscard]] bool must_give_way(const Queue& queue) const noexcept;

  void lend_locked(Queue& queue, uint64_t sequence, Loan& loan, const Urgency& urgency) noexcept;
  void recall_locked(Queue& queue, Loan& loan) noexcept;
  void note_what_is_owed(Queue& queue) noexcept;
  void pay_what_is_owed(std::unique_lock<std::mutex>& lock) noexcept;

  void join(const std::string& domain, std::string_view contended, const Policy* policy);
  void check_policy(const Policy* policy, bool asked_before) const;
  [[nodiscard]] const Policy* own_policy() const noexcept {
    return policy_askers_ > 0 ? asked_policy_ : default_policy_;
  }
  void follow_policy() noexcept;
  void change_process(const Terms& terms) noexcept;
  [[nodiscard]] std::unique_ptr<Member> take_member() noexcept;
  void dismiss_threads(std::unique_lock<std::mutex>& lock) noexcept;
  void tend(Member& member, bool rung) noexcept;
  [[nodiscard]] keel_status obey(const Mail& mail) noexcept;
  void report() noexcept;

  // In decide.cpp.
  void refresh(Queue& queue) noexcept;
  void steer_launches() noexcept;
  void decide() noexcept;
  void rouse() noexcept;
  void reschedule() noexcept {
    decide();
    rouse();
  }
  template <class Sleep>
  void doze(Deadline deadline, const Sleep& sleep_until, int64_t look_again_by = kNever);
  [[nodiscard]] static Task chore_of(const Queue& queue) noexcept;
  [[nodiscard]] Task task_of(const Queue& queue) const noexcept;
  [[nodiscard]] Queue* queue_for_worker() const noexcept;

  void serve(Workers::Shift& shift) noexcept;
  void perform(Turn& turn, Queue& queue, Task task, Deadline deadline, bool by_worker) noexcept;
  void step_out(Turn& turn, Queue& queue) noexcept;
  void launch(Turn& turn, Queue& queue, Command& command, Deadline deadline) noexcept;
  void retire(Turn& turn, Queue& queue, Deadline deadline) noexcept;
  void begin(Turn& turn, Queue& queue) noexcept;
  void forward_cancel(Turn& turn, Queue& queue) noexcept;
  void conclude(Turn& turn, Queue& queue) noexcept;
  void end_preemption(Queue& queue, const Command& command) noexcept;
  void end_head(Turn& turn, Queue& queue) noexcept;

  const Ref<Processor> processor_;
  const bool is_host_;
  const Error cancellation_{KEEL_CANCELLED, "the command was cancelled"};

  alignas(64) uint32_t contested_ = 0;
  alignas(64) std::mutex mutex_;
  Arbiter arbiter_;
  Heap<Rank, Queue, &Queue::chore_place> chores_;  // Queues with a task for a worker, other than a launch.
  int64_t alarm_kept_ = kNever;                    // A sleeping thread will decide again by then.
  std::thread::id expected_thread_;                // The one for whose return the device is being kept.
  size_t active_count_ = 0;                        // Of queues that have commands.
  size_t active_solo_count_ = 0;
  bool priorities_differ_ = false;
  int32_t summons_ = 0;
  int32_t sleepers_ = 0;
  uint64_t submissions_ = 0;
  uint64_t wakes_ = 0;
  Ref<Queue> owing_;
  bool lending_ = false;                    // One thread pays what is owed, so that loans arrive in order.
  const Policy* default_policy_ = nullptr;  // That of the settings.
  const Policy* asked_policy_ = nullptr;
  int32_t policy_askers_ = 0;
  Terms process_;
  bool process_suspended_ = false;
  std::unique_ptr<Member> member_;
  std::unique_ptr<Member> departed_;  // One whose keeper has ended, and is yet to be joined.

  std::vector<Ref<Queue>> queues_;  // Those that have a handle or commands.
  std::vector<Queue*> blocked_;
  std::multiset<int32_t> priorities_;  // Of those that have a handle.
  std::multiset<int64_t> deadlines_;
  int32_t open_contexts_ = 0;
  Workers workers_;
};

// Goes to sleep after a decision, and wakes for its alarm if no other thread will.
template <class Sleep>
void Engine::doze(Deadline deadline, const Sleep& sleep_until, int64_t look_again_by) {
  const int64_t wanted = std::min(decision().alarm, look_again_by);
  const int64_t alarm = wanted < alarm_kept_ ? wanted : kNever;
  alarm_kept_ = std::min(alarm_kept_, alarm);
  rouse();
  sleep_until(Deadline::at(std::min(alarm, deadline.ns())));
  if (alarm_kept_ == alarm) alarm_kept_ = kNever;
}

}  // namespace keel
