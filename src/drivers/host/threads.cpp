#include "drivers/host/threads.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/cgroups.h"
#include "base/error.h"
#include "base/files.h"
#include "base/layout.h"
#include "base/settings.h"
#include "base/time.h"

namespace keel::host {
namespace {

namespace fs = std::filesystem;

int64_t affinity_cpus() {
  std::array<cpu_set_t, 8> sets{};  // One holds only 1024.
  return sched_getaffinity(0, sizeof sets, sets.data()) == 0 ? CPU_COUNT_S(sizeof sets, sets.data()) : 1;
}

int64_t quota_in(const fs::path& group) {
  std::string text = read_text(group / "cpu.max");
  if (text.empty()) text = read_text(group / "cpu.cfs_quota_us") + " " + read_text(group / "cpu.cfs_period_us");
  const std::vector<std::string_view> words = split(text, " \n");
  if (words.size() < 2) return INT64_MAX;
  const int64_t time = parse_integer(words[0]).value_or(0);
  const int64_t interval = parse_integer(words[1]).value_or(0);
  return time > 0 && interval > 0 ? divide_up(time, interval) : INT64_MAX;
}

int64_t quota_cpus() {
  int64_t cpus = INT64_MAX;
  for (const fs::path& group : cgroup_folders("cpu")) cpus = std::min(cpus, quota_in(group));
  return cpus;
}

// Other programs own these settings, so one that makes no sense here is passed over. "4,2" and "4(x2)" both give 4.
std::optional<int64_t> leading_count(const char* name) {
  const std::string value = setting(name);
  const auto count = parse_integer(std::string_view(value).substr(0, value.find_first_of(",( ")));
  return count > 0 ? count : std::nullopt;
}

int64_t ranks_on_this_machine() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"}) {
    if (const auto ranks = leading_count(name)) return *ranks;
  }
  return 1;
}

}  // namespace

int32_t usable_cpus() { return static_cast<int32_t>(std::min(affinity_cpus(), quota_cpus())); }

int32_t default_threads() {
  if (const std::string chosen = setting("KEEL_THREADS"); !chosen.empty()) {
    const int64_t threads = parse_integer(chosen).value_or(-1);
    if (threads < 0 || threads > kMostThreads) {
      refuse("KEEL_THREADS: expected a whole number from 0 to {}, got '{}'", kMostThreads, chosen);
    }
    if (threads > 0) return static_cast<int32_t>(threads);
  }
  // A launcher that binds its ranks has already divided the machine, so the share is of all of it.
  const int64_t share = std::min<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), quota_cpus()) / ranks_on_this_machine();
  // `keel run -n` binds nothing, so its ranks divide what it was given.
  const int64_t own = std::min(affinity_cpus(), share) / leading_count("KEEL_SIZE").value_or(1);
  const int64_t threads = std::min(own, leading_count("OMP_NUM_THREADS").value_or(INT64_MAX));
  return static_cast<int32_t>(std::clamp<int64_t>(threads, 1, kMostThreads));
}

bool may_move_threads() {
  const std::string choice = choice_setting("KEEL_MOVE_THREADS");
  if (!choice.empty() && choice != "0" && choice != "1") refuse("KEEL_MOVE_THREADS: expected 0 or 1, got '{}'", choice);
  return choice != "0";
}

void offer_core() noexcept {
  constexpr int64_t kIntervalNs = 250'000;  // An offer that nobody takes still costs a microsecond or two.
  thread_local int64_t next_offer = 0;
  const int64_t now = now_ns();
  if (now < next_offer) return;
  sched_yield();
  next_offer = now + kIntervalNs;
}

}  // namespace keel::host
