#include "api/facade.h"
#include "base/log.h"
#include "comm/progress.h"
#include "comm/transport_plugins.h"
#include "device/profilers.h"
#include "ops/plan.h"
#include "ops/registry.h"
#include "profile/recorder.h"
#include "profile/statistics.h"
#include "sched/engines.h"
#include "share/share.h"
#include "shmem/pulse.h"
#include "shmem/segment.h"

#define KEEL_QUOTE(number) #number
#define KEEL_DOTTED(major, minor, patch) KEEL_QUOTE(major) "." KEEL_QUOTE(minor) "." KEEL_QUOTE(patch)

namespace {

// Runs at dlclose() and at exit. At exit other threads may still be using devices, and then nothing is touched.
[[gnu::destructor]] void unload() noexcept {
  keel::share::unload_shares();
  if (!keel::comm::unload_progress() || !keel::unload_engines()) return;
  keel::unload_transport_plugins();
  keel::unload_plans();
  keel::unload_operators();
  keel::share::unload_blocks();
  keel::unload_drivers();
  keel::shmem::unload_segments();
  keel::shmem::unload_pulse();
  keel::unload_profilers();
  keel::unload_recorder();
  keel::unload_statistics();
  keel::unload_log();
}

}  // namespace

uint32_t keel_version() noexcept { return KEEL_VERSION; }

const char* keel_version_string() noexcept {
  return KEEL_DOTTED(KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH);
}

const char* keel_status_name(keel_status status) noexcept { return keel::status_name(status); }

const char* keel_last_error() noexcept { return keel::last_error(); }
