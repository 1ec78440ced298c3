#include "heap/waits.h"

#include <algorithm>

#include "heap/command.h"

namespace keel::comm {
namespace {

// An answer often comes sooner than a wait could give the device up and get it back.
constexpr int64_t kLingerNs = 30'000;

template <class Stop>
void await_either(Group& group, Condition& condition, Deadline deadline, const Stop& stop) {
  try {
    (void)group.wait_until([&] { return condition.holds() || stop(); }, deadline);
  } catch (const Error&) {
    if (!condition.holds()) throw;  // What a rank signalled before the failure still counts.
  }
}

class WaitCommand final : public HeapCommand {
 public:
  WaitCommand(Group& group, Allocation& allocation, const Condition& condition, int64_t timeout_ns)
      : HeapCommand(group, allocation, "heap_wait_until"), entry_{condition}, timeout_ns_(timeout_ns) {}

  int32_t launch(Processor& /*processor*/, keel_launch_args& args) override {
    Condition& condition = entry_.condition;
    if (lookout_) {
      lookout_->remove(entry_);
    } else if (!condition.holds()) {
      entry_.deadline = Deadline::after(timeout_ns_);
      const Deadline brief = Deadline::at(std::min({now_ns() + kLingerNs, args.deadline_ns, entry_.deadline.ns()}));
      await_either(*group_, condition, brief, [&] { return is_asked_to_yield(args); });
    }
    if (condition.holds()) return KEEL_LAUNCH_DONE;
    if (entry_.failure) throw Error(*entry_.failure);
    if (entry_.deadline.passed()) {
      constexpr const char* kComparisons[] = {"==", "!=", "<", "<=", ">", ">="};
      // Not KEEL_TIMEOUT, which would tell whoever waits for the event that the work goes on.
      fail(KEEL_PEER_LOST, "keel_heap_wait_until: no rank made the signal {} {} within timeout_ns of {}; it is {}",
           kComparisons[condition.comparison], condition.value, timeout_ns_, condition.seen);
    }
    if (!lookout_) lookout_ = &SymmetricHeap::of(*group_).lookout();
    lookout_->add(entry_);
    return KEEL_LAUNCH_BLOCKED;
  }

  void let_go() noexcept override {
    if (lookout_) std::exchange(lookout_, nullptr)->remove(entry_);
    HeapCommand::let_go();
  }

 private:
  Lookout::Entry entry_;
  int64_t timeout_ns_;
  Lookout* lookout_ = nullptr;  // Once it has blocked.
};

}  // namespace

bool await_condition(Group& group, Condition& condition, Deadline deadline) {
  await_either(group, condition, deadline, [&] { return guard([&] { group.context().check_open(); }) != KEEL_OK; });
  if (!condition.held) group.context().check_open();
  return condition.held;
}

Ref<Command> wait_command(Group& group, Allocation& allocation, const Condition& condition, int64_t timeout_ns) {
  return make<WaitCommand>(group, allocation, condition, timeout_ns);
}

Lookout::~Lookout() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    ending_ = changed_ = true;
  }
  rouse();
  thread_.join();
}

void Lookout::add(Entry& entry) {
  {
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable()) thread_ = start_thread("keel-heap", [this] { run(); });
    entries_.push_back(&entry);
    changed_ = true;
  }
  rouse();
}

void Lookout::remove(const Entry& entry) noexcept {
  const std::lock_guard lock(mutex_);
  if (std::erase(entries_, &entry) > 0) changed_ = true;
}

void Lookout::rouse() noexcept {
  roused_.notify_one();
  group_.ring(group_.rank());
}

bool Lookout::has_news() noexcept {
  const std::lock_guard lock(mutex_);
  return changed_ || std::ranges::any_of(entries_, [](Entry* entry) { return entry->condition.holds(); });
}

void Lookout::run() noexcept {
  for (std::unique_lock lock(mutex_); !ending_;) {
    if (entries_.empty()) {
      roused_.wait(lock);
      continue;
    }
    const Deadline soonest =
        std::ranges::min(entries_, {}, [](Entry* entry) { return entry->deadline.ns(); })->deadline;
    changed_ = false;
    lock.unlock();
    std::optional<Error> failure;
    try {
      (void)group_.wait_until([this] { return has_news(); }, soonest);
    } catch (...) {
      failure = current_error();
    }
    lock.lock();
    for (Entry* entry : entries_) entry->failure = failure;
    const auto is_over = [](Entry* entry) {
      return entry->condition.holds() || entry->failure || entry->deadline.passed();
    };
    if (std::erase_if(entries_, is_over) == 0) continue;
    lock.unlock();
    group_.context().engine().wake();
    lock.lock();
  }
}

}  // namespace keel::comm
