#include "comm/group/launch.h"

#include <keel/group.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/callback.h"
#include "base/error.h"
#include "base/files.h"
#include "base/settings.h"
#include "base/stable_hash.h"
#include "comm/transport_plugins.h"

namespace keel::comm {
namespace {

int32_t required_number(const char* name, int64_t least, int64_t most, const char* because_of) {
  const std::string text = setting(name);
  const int64_t number = parse_integer(text).value_or(least - 1);
  if (number < least || number > most) {
    refuse("{}: expected a whole number from {} to {}, since {} is set, got '{}'", name, least, most, because_of, text);
  }
  return static_cast<int32_t>(number);
}

Launch by_name(std::string name, const char* rank_setting, const char* size_setting, const char* because_of) {
  const int32_t size = required_number(size_setting, 1, KEEL_MAX_MACHINE_RANKS, because_of);
  return {.name = std::move(name), .rank = required_number(rank_setting, 0, size - 1, because_of), .size = size};
}

bool is_set(const char* name) { return !setting(name).empty(); }

// What a launcher says of the processes that it has started.
struct Announcement {
  const char* variable;
  int64_t ranks;
  bool whole;  // Otherwise it counts those of one machine.
};

// An mpirun inside a Slurm job starts its daemons with srun, so Slurm's count comes last.
std::optional<Announcement> announcement() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto ranks = parse_integer(setting(variable))) {
      return Announcement{variable, *ranks, std::string_view(variable) != "MPI_LOCALNRANKS"};
    }
  }
  return std::nullopt;
}

// Whether a launcher offers the service through which MPI's processes find each other.
bool serves_mpi() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_PORT"}, is_set);
}

// An MPI that does not understand its launcher makes each process a world of its own, and reports nothing.
void check_size(const Team& team, const Announcement& announced) {
  if (announced.whole ? team.info.size == announced.ranks : team.info.size >= announced.ranks) return;
  fail(KEEL_UNAVAILABLE,
       "the launcher started {} processes ({}), but the transport '{}' found {}. Use the launcher that belongs to that "
       "MPI, or give srun the --mpi= that it needs",
       announced.ranks, announced.variable, team.transport, team.info.size);
}

ino_t namespace_of(const char* path) {
  struct stat status{};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Launch find_launch(Deadline deadline) {
  if (is_set("KEEL_GROUP")) return by_name(setting("KEEL_GROUP"), "KEEL_RANK", "KEEL_SIZE", "KEEL_GROUP");
  if (is_set("KEEL_RANK") || is_set("KEEL_SIZE")) {
    refuse("KEEL_GROUP: expected a group's name, since KEEL_RANK or KEEL_SIZE is set, got none");
  }

  const std::optional<Announcement> announced = announcement();
  if (announced ? announced->whole && announced->ranks == 1 : !serves_mpi()) return {};
  if (!serves_mpi() && setting("SLURM_STEP_NUM_NODES") == "1") {
    return by_name(format("slurm-{}-{}", setting("SLURM_JOB_ID"), setting("SLURM_STEP_ID")), "SLURM_PROCID",
                   "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES");
  }
  std::shared_ptr<Team> team = open_team(KEEL_ORIGIN_WORLD, nullptr, deadline);
  if (announced) check_size(*team, *announced);
  const keel_team_info info = team->info;
  return {.team = std::move(team), .rank = info.rank, .size = info.size};
}

std::shared_ptr<Team> open_team(int32_t origin, const void* handle, Deadline deadline) {
  // A communicator means something only to the library that made it.
  RanksTransport transport = find_ranks_transport(origin == KEEL_ORIGIN_WORLD ? KEEL_FIT_POSSIBLE : KEEL_FIT_LOADED);
  void* opened = nullptr;
  keel_team_info info{};
  call_back([&] {
    const keel_status status = transport.table.open(origin, handle, deadline.remaining(), &opened, &info);
    if (status == KEEL_TIMEOUT) throw Error(status, last_error());  // The one call of a table that waits.
    return status;
  });
  std::unique_ptr<void, void (*)(void*)> owned(opened, transport.table.close);
  if (info.size > KEEL_MAX_GROUP_SIZE) {
    fail(KEEL_LIMIT_EXCEEDED, "a group has at most {} ranks, and this one would have {}", KEEL_MAX_GROUP_SIZE,
         info.size);
  }
  auto team = std::make_shared<Team>(std::move(transport.name), transport.table, opened, info);
  std::ignore = owned.release();
  return team;
}

std::string machine_identity() {
  const std::string boot = read_text("/proc/sys/kernel/random/boot_id");
  utsname system{};  // Virtual machines that were resumed from one snapshot share a boot.
  uname(&system);
  const uint64_t names = stable_hash(format("{}/{}", +system.nodename, setting("KEEL_MACHINE")));
  return format("{:.36}/{:x}/{:x}/{:x}/{:x}", boot, namespace_of("/proc/thread-self/ns/net"),
                namespace_of("/proc/thread-self/ns/user"), geteuid(), names);
}

}  // namespace keel::comm
