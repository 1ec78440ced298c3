#include "share/exchange.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/process.h"
#include "shmem/fd.h"

namespace keel::share {
namespace {

using shmem::Fd;

thread_local bool on_exchange_thread = false;

// What one thread sleeps on, from its start until it is told to stop.
class Shift {
 public:
  Shift() { add(stop_.get(), nullptr); }

  void add(int descriptor, const Party* party) const {
    epoll_event wanted{.events = EPOLLIN, .data = {.ptr = const_cast<Party*>(party)}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &wanted) != 0) shmem::fail_system("watch a socket");
  }
  void remove(int descriptor) const noexcept { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }
  void stop() const noexcept { eventfd_write(stop_.get(), 1); }

  // Null once stopped. The party may be gone by now.
  [[nodiscard]] const Party* next() const noexcept {
    epoll_event ready{};
    while (epoll_wait(epoll_.get(), &ready, 1, -1) != 1) {
      if (errno != EINTR) return nullptr;
    }
    return static_cast<const Party*>(ready.data.ptr);
  }

 private:
  Fd epoll_ = Fd::open("create an epoll descriptor", [] { return epoll_create1(EPOLL_CLOEXEC); });
  Fd stop_ = Fd::open("create an event descriptor", [] { return eventfd(0, EFD_CLOEXEC); });
};

class Exchange {
 public:
  void enlist(std::shared_ptr<Party> party) {
    join_stopped();
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<Shift> shift = shift_ ? shift_ : std::make_shared<Shift>();
    const auto entry = parties_.emplace(party.get(), party).first;
    try {
      shift->add(party->descriptor(), party.get());
      if (!shift_) {
        std::list<std::thread> thread(1);
        thread.front() = start_thread("keel-share", [this, shift] { serve(*shift); });
        running_ = std::move(thread);
      }
    } catch (...) {
      parties_.erase(entry);
      throw;
    }
    shift_ = shift;
  }

  void dismiss(const Party& party) noexcept {
    std::shared_ptr<Party> leaving;  // Destroyed outside the lock.
    {
      const std::lock_guard lock(mutex_);
      if (auto entry = parties_.extract(&party)) {
        leaving = std::move(entry.mapped());
        shift_->remove(party.descriptor());
        if (parties_.empty()) {
          std::exchange(shift_, nullptr)->stop();
          stopped_.splice(stopped_.end(), running_);
        }
      }
    }
    join_stopped();
  }

  std::vector<std::shared_ptr<Party>> parties() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Party>> all;
    all.reserve(parties_.size());
    for (const auto& entry : parties_) all.push_back(entry.second);
    return all;
  }

  // A thread that dismissed the last party itself is left for the next caller to join.
  void join_stopped() noexcept {
    if (on_exchange_thread) return;
    std::unique_lock lock(mutex_);
    std::list<std::thread> threads = std::exchange(stopped_, {});
    lock.unlock();
    for (std::thread& thread : threads) thread.join();
  }

 private:
  std::shared_ptr<Party> find(const Party* party, const Shift& shift) {
    const std::lock_guard lock(mutex_);
    const auto entry = parties_.find(party);
    return entry == parties_.end() || shift_.get() != &shift ? nullptr : entry->second;
  }

  void serve(const Shift& shift) noexcept {
    on_exchange_thread = true;
    while (const Party* ready = shift.next()) {
      const std::shared_ptr<Party> party = find(ready, shift);
      if (!party) continue;
      bool stays = false;
      const keel_status status = guard([&] { stays = party->attend(); });
      if (status != KEEL_OK && status != KEEL_PEER_LOST) log(KEEL_LOG_WARNING, "dropped an importer: {}", last_error());
      if (!stays) dismiss(*party);
    }
  }

  std::mutex mutex_;
  std::map<const Party*, std::shared_ptr<Party>> parties_;
  std::shared_ptr<Shift> shift_;    // Set while there are parties.
  std::list<std::thread> running_;  // At most one. These are lists so that stopping it allocates nothing.
  std::list<std::thread> stopped_;
};

constinit PerProcess<Exchange> exchange;

}  // namespace

void enlist(std::shared_ptr<Party> party) { exchange.get().enlist(std::move(party)); }

void dismiss(const Party& party) noexcept {
  if (Exchange* current = exchange.peek()) current->dismiss(party);
}

void flush_parties() noexcept {
  Exchange* current = exchange.peek();
  if (!current) return;
  guard([&] {
    for (const auto& party : current->parties()) party->flush();
  });
}

void unload_exchange() noexcept {
  flush_parties();
  Exchange* current = exchange.peek();
  if (!current || on_exchange_thread) return;
  guard([&] {
    {
      const auto parties = current->parties();
      if (std::ranges::any_of(parties, &Party::has_handle)) return;
      for (const auto& party : parties) current->dismiss(*party);
    }
    current->join_stopped();
    exchange.destroy();
  });
}

}  // namespace keel::share
