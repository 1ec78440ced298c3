#include "comm/progress.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <set>

#include "base/error.h"
#include "shmem/fd.h"

namespace keel::comm {
namespace {

constexpr int64_t kNever = INT64_MAX;
constexpr uint64_t kTimerId = 0;

thread_local const ProgressThread* running_here = nullptr;

}  // namespace

// Its lock comes after every endpoint's, and it serves without it. Once it has no endpoint, it ends for good.
class ProgressThread {
 public:
  ProgressThread()
      : epoll_(shmem::Fd::open("create an epoll descriptor", [] { return epoll_create1(EPOLL_CLOEXEC); })),
        timer_(shmem::Fd::open("create a timer", [] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); })) {
    control(EPOLL_CTL_ADD, timer_.get(), EPOLLIN, kTimerId);
  }

  // 0 if the thread has ended.
  uint64_t add(Served& served) {
    const std::lock_guard lock(mutex_);
    if (ending_) return 0;
    Times spare{{kNever, ++last_id_}};
    entries_.emplace(last_id_, Entry{Ref(served), kNever});
    times_.merge(spare);
    return last_id_;
  }

  bool remove(uint64_t id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(id);
    times_.erase({entry->second.due, id});
    entries_.erase(entry);
    ending_ = entries_.empty();
    if (ending_) set_timer(0);
    return ending_;
  }

  void serve_at(uint64_t id, int64_t ns) noexcept {
    const std::lock_guard lock(mutex_);
    serve_by(id, ns);
    // The thread sets the timer itself before it sleeps.
    if (running_here != this && ns < timer_due_) set_timer(ns);
  }

  void serve_instead_at(uint64_t id, int64_t ns) noexcept {
    const std::lock_guard lock(mutex_);
    move(id, entries_.find(id)->second, ns);
    if (const int64_t first = times_.begin()->first; first != timer_due_) set_timer(first);
  }

  void control(int operation, int descriptor, uint32_t events, uint64_t id) const {
    epoll_event event{.events = events, .data = {.u64 = id}};
    if (epoll_ctl(epoll_.get(), operation, descriptor, &event) != 0) shmem::fail_system("watch a descriptor");
  }
  void forget(int descriptor) const noexcept { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

  [[nodiscard]] bool ending() noexcept {
    const std::lock_guard lock(mutex_);
    return ending_;
  }

  void run() noexcept {
    running_here = this;
    std::array<epoll_event, 64> ready{};
    for (std::unique_lock lock(mutex_); !ending_;) {
      const int64_t first = times_.begin()->first;
      const bool busy = first <= now_ns();
      if (!busy && first != timer_due_) set_timer(first);
      lock.unlock();
      const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), busy ? 0 : -1);
      lock.lock();
      const int64_t now = now_ns();
      for (int i = 0; i < count; ++i) serve_by(ready[i].data.u64, now);
      while (!ending_ && times_.begin()->first <= now) serve_first(lock);
    }
    epoll_ = {};
    timer_ = {};
  }

 private:
  // Each entry has one node here for as long as it lives, so that setting its time cannot fail.
  using Times = std::set<std::pair<int64_t, uint64_t>>;
  struct Entry {
    Ref<Served> served;
    int64_t due;
  };

  void serve_first(std::unique_lock<std::mutex>& lock) noexcept {
    const uint64_t id = times_.begin()->second;
    Entry& entry = entries_.find(id)->second;
    move(id, entry, kNever);
    Ref<Served> served = entry.served;
    lock.unlock();
    const Deadline again = served->serve();
    served = {};
    lock.lock();
    if (again.finite()) serve_by(id, std::max(again.ns(), now_ns() + 1));  // After the others that are due.
  }

  void serve_by(uint64_t id, int64_t ns) noexcept {
    const auto entry = entries_.find(id);
    if (entry != entries_.end() && ns < entry->second.due) move(id, entry->second, ns);
  }

  void move(uint64_t id, Entry& entry, int64_t ns) noexcept {
    auto node = times_.extract({std::exchange(entry.due, ns), id});
    node.value().first = ns;
    times_.insert(std::move(node));
  }

  // Setting it also makes its descriptor unreadable again.
  void set_timer(int64_t ns) noexcept {
    constexpr int64_t kSecond = 1'000'000'000;
    timer_due_ = ns;
    const int64_t when = ns == kNever ? 0 : std::max<int64_t>(ns, 1);
    const itimerspec setting{.it_value = {.tv_sec = when / kSecond, .tv_nsec = when % kSecond}};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  shmem::Fd epoll_;
  shmem::Fd timer_;
  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
  Times times_;
  uint64_t last_id_ = kTimerId;
  int64_t timer_due_ = kNever;
  bool ending_ = false;
};

namespace {

struct Running {
  std::shared_ptr<ProgressThread> state;
  std::thread thread;
};

struct Threads {
  std::mutex joining;  // Taken first. Whoever gets it next knows that the earlier joins are over.
  std::mutex mutex;
  std::list<Running> all;  // Only the last can still have endpoints.
};

constinit PerProcess<Threads> threads;

}  // namespace

void Attachment::attach(Served& served) {
  Threads& known = threads.get();
  const std::lock_guard lock(known.mutex);
  id_ = known.all.empty() ? 0 : known.all.back().state->add(served);
  if (id_ != 0) {
    thread_ = known.all.back().state;
    return;
  }
  std::list<Running> fresh;
  Running& running = fresh.emplace_back(std::make_shared<ProgressThread>());
  id_ = running.state->add(served);
  running.thread = start_thread("keel-links", [state = running.state.get()] { state->run(); });
  thread_ = running.state;
  known.all.splice(known.all.end(), fresh);
}

bool Attachment::detach() noexcept {
  forget_descriptor();
  return thread_ && std::exchange(thread_, nullptr)->remove(id_);
}

void Attachment::serve_at(int64_t ns) const noexcept {
  if (thread_ && ns != kNever) thread_->serve_at(id_, ns);
}

void Attachment::serve_instead_at(int64_t ns) const noexcept {
  if (thread_) thread_->serve_instead_at(id_, ns);
}

void Attachment::serve_when_readable(int descriptor) {
  thread_->control(descriptor_ < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor, EPOLLIN | EPOLLONESHOT, id_);
  descriptor_ = descriptor;
}

void Attachment::forget_descriptor() noexcept {
  if (descriptor_ >= 0) thread_->forget(std::exchange(descriptor_, -1));
}

void join_progress_threads() noexcept {
  Threads* const known = threads.peek();
  if (!known || running_here) return;
  const std::lock_guard joining(known->joining);
  std::list<Running> ended;
  for (const std::lock_guard lock(known->mutex); !known->all.empty() && known->all.front().state->ending();) {
    ended.splice(ended.end(), known->all, known->all.begin());
  }
  for (Running& running : ended) running.thread.join();
}

bool unload_progress() noexcept {
  join_progress_threads();
  Threads* const known = threads.peek();
  if (!known) return true;
  if (const std::lock_guard lock(known->mutex); !known->all.empty()) return false;
  threads.destroy();
  return true;
}

}  // namespace keel::comm
