// The process's engines: one per processor in use.
#pragma once

#include <string_view>

#include "sched/engine.h"

namespace keel {

// Keeps an engine alive. The last to go destroys it, unless that would cut work short or have a thread join itself.
// Such an engine stays for its next user, or until a later lease ends or the library is unloaded.
class EngineLease {
 public:
  explicit EngineLease(std::string_view device_name);
  EngineLease(const EngineLease&) = delete;
  EngineLease& operator=(const EngineLease&) = delete;
  ~EngineLease();

  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }

 private:
  Engine* engine_;
};

// No engine comes or goes meanwhile.
void for_each_engine(const std::function<void(Engine&)>& visit);
// Wakes the engines of one driver.
void wake_engines(const Driver& driver) noexcept;
// False if some are still in use, as they may be when the process exits.
bool unload_engines() noexcept;

}  // namespace keel
