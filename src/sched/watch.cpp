#include "sched/watch.h"

#include <sys/eventfd.h>

namespace keel {

Watch::Watch()
    : Object(kKind),
      signal_(shmem::Fd::open("create a watch's descriptor", [] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })) {}

Watch::~Watch() {
  std::unique_lock lock(mutex_);
  for (Entry& entry : unfinished_) entry.reported = true;  // So that the lists no longer change.
  lock.unlock();
  for (std::list<Entry>* entries : {&unfinished_, &ended_}) {
    for (Entry& entry : *entries) entry.event->completion().unwatch(entry);
  }
}

void Watch::add(Event& event, uint64_t key) {
  std::list<Entry> fresh;
  Entry& entry = fresh.emplace_back(*this, event, key);
  entry.place = fresh.begin();
  event.completion().watch(entry);
  event.leave();
  const std::lock_guard lock(mutex_);
  unfinished_.splice(unfinished_.end(), fresh);
  entry.added = true;
  if (event.completion().ended()) move_to_ended(entry);
}

void Watch::report(Entry& entry) noexcept {
  const std::lock_guard lock(mutex_);
  if (entry.added) move_to_ended(entry);
}

void Watch::move_to_ended(Entry& entry) noexcept {
  if (std::exchange(entry.reported, true)) return;
  if (ended_.empty()) eventfd_write(signal_.get(), 1);
  ended_.splice(ended_.end(), unfinished_, entry.place);
}

size_t Watch::take(std::span<uint64_t> keys) noexcept {
  std::list<Entry> taken;
  {
    const std::lock_guard lock(mutex_);
    while (!ended_.empty() && taken.size() < keys.size()) taken.splice(taken.end(), ended_, ended_.begin());
    eventfd_t ignored = 0;
    if (!taken.empty() && ended_.empty()) eventfd_read(signal_.get(), &ignored);
  }
  size_t count = 0;
  for (Entry& entry : taken) {
    entry.event->completion().unwatch(entry);
    keys[count++] = entry.key;
  }
  return count;
}

}  // namespace keel
