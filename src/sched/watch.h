// One descriptor for many events. It is readable exactly while some have ended and have not been taken.
#pragma once

#include <list>
#include <span>

#include "sched/event.h"
#include "shmem/fd.h"

namespace keel {

class Watch final : public Object {
 public:
  static constexpr Kind kKind = Kind::watch;
  Watch();
  ~Watch() override;

  [[nodiscard]] int descriptor() const noexcept { return signal_.get(); }
  void add(Event& event, uint64_t key);
  // Gives how many of `keys` it filled.
  size_t take(std::span<uint64_t> keys) noexcept;

 private:
  struct Entry final : Completion::Watcher {
    Entry(Watch& watch, Event& watched, uint64_t given) noexcept : owner(watch), event(watched), key(given) {}
    void on_end() noexcept override { owner.report(*this); }

    Watch& owner;
    Ref<Event> event;
    uint64_t key;
    std::list<Entry>::iterator place;
    bool added = false;  // Until then `add` is using it, so it must not be taken.
    bool reported = false;
  };

  void report(Entry& entry) noexcept;
  void move_to_ended(Entry& entry) noexcept;

  shmem::Fd signal_;
  std::mutex mutex_;  // After a completion's.
  std::list<Entry> unfinished_;
  std::list<Entry> ended_;
};

}  // namespace keel
