#include "sched/engines.h"

#include <algorithm>
#include <list>

namespace keel {
namespace {

struct Entry {
  explicit Entry(ProcessorId id) : engine(std::move(id)) {}
  Engine engine;
  int64_t leases = 0;
};

// Its lock comes before any engine's, and is never held while a driver runs or a thread is joined.
struct Engines {
  std::mutex mutex;
  std::list<Entry> entries;
  std::atomic<int32_t> being_destroyed{0};

  Entry* find(const ProcessorId& id) {
    const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
      return &entry.engine.processor().driver() == id.driver.get() && entry.engine.processor().index() == id.index;
    });
    return found == entries.end() ? nullptr : &*found;
  }

  void destroy_unused(std::unique_lock<std::mutex>& lock) noexcept {
    if (on_keel_thread()) return;
    std::list<Entry> unused;
    for (auto next = entries.begin(); next != entries.end();) {
      const auto entry = next++;
      if (entry->leases == 0 && entry->engine.idle()) unused.splice(unused.end(), entries, entry);
    }
    ++being_destroyed;
    lock.unlock();
    unused.clear();
    --being_destroyed;
  }
};

constinit PerProcess<Engines> engines;

}  // namespace

EngineLease::EngineLease(std::string_view device_name) {
  const ProcessorId id = find_processor(device_name);
  id.driver->on_wake = wake_engines;
  Engines& all = engines.get();
  std::list<Entry> fresh;
  std::unique_lock lock(all.mutex);
  if (!all.find(id)) {
    lock.unlock();
    fresh.emplace_back(id);
    lock.lock();
    if (!all.find(id)) all.entries.splice(all.entries.end(), fresh);
  }
  Entry& entry = *all.find(id);
  ++entry.leases;
  engine_ = &entry.engine;
}

EngineLease::~EngineLease() {
  Engines& all = *engines.peek();
  std::unique_lock lock(all.mutex);
  --std::ranges::find(all.entries, engine_, [](Entry& entry) { return &entry.engine; })->leases;
  all.destroy_unused(lock);
}

void for_each_engine(const std::function<void(Engine&)>& visit) {
  Engines* all = engines.peek();
  if (!all) return;
  const std::lock_guard lock(all->mutex);
  for (Entry& entry : all->entries) visit(entry.engine);
}

void wake_engines(const Driver& driver) noexcept {
  for_each_engine([&](Engine& engine) {
    if (&engine.processor().driver() == &driver) engine.wake();
  });
}

bool unload_engines() noexcept {
  Engines* all = engines.peek();
  if (!all) return true;
  {
    std::unique_lock lock(all->mutex);
    all->destroy_unused(lock);
  }
  if (const std::lock_guard lock(all->mutex); !all->entries.empty() || all->being_destroyed > 0) return false;
  engines.destroy();
  return true;
}

}  // namespace keel
