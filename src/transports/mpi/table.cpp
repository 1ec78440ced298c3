// keel-transport-openmpi and keel-transport-mpich: the table through which groups reach MPI, and when MPI may be
// called.
#include <keel/transport_ranks.h>

#include <algorithm>

#include "base/error.h"
#include "base/process.h"
#include "base/time.h"
#include "team.h"

namespace keel::mpi {
namespace {

using State = Team::State;

// How long MPI_Finalize() waits for other ranks to close their teams. It waits for those ranks in any case.
constexpr int64_t kPatienceAtEndNs = 10'000'000'000;

// Of the process that opened the first team. A child that was forked before then may start MPI itself.
constexpr int64_t kUnused = -1;
std::atomic<int64_t> generation{kUnused};

bool is_forked() noexcept { return generation != fork_generation(); }

// Never destroyed: MPI is finalised, and groups are released, while the process exits.
struct Shared {
  std::mutex mutex;  // Held for every use of a team.
  std::list<Team> teams;
  int level = -1;  // MPI's thread level, once known.
  bool ended = false;
};
Shared& shared() {
  static auto* const the_one = new Shared;
  return *the_one;
}

// A peer that is about to come is met at once, and a late one costs no core.
void pause_since(int64_t started_ns) {
  constexpr int64_t kEagerNs = 2'000'000;
  now_ns() - started_ns < kEagerNs ? std::this_thread::yield()
                                   : std::this_thread::sleep_for(std::chrono::microseconds(100));
}

bool on_main_thread() {
  int answer = 0;
  KEEL_MPI(MPI_Is_thread_main, &answer);
  return answer != 0;
}

void check_not_forked() {
  if (!is_forked()) return;
  fail(KEEL_INVALID_STATE, "MPI does not work in a process that was forked from one that uses it");
}

// For a call that the program has asked for.
std::unique_lock<std::mutex> enter() {
  check_not_forked();
  std::unique_lock lock(shared().mutex);
  if (shared().ended) fail(KEEL_INVALID_STATE, "MPI has been finalised");
  if (shared().level < MPI_THREAD_SERIALIZED && !on_main_thread()) {
    fail(KEEL_INVALID_STATE,
         "only the thread that initialised MPI may call it. Give MPI_Init_thread the level MPI_THREAD_MULTIPLE");
  }
  return lock;
}

// For the rest. With MPI_THREAD_SERIALIZED, another of the program's threads may be inside MPI.
bool may_call_unasked() {
  if (shared().ended) return false;
  return shared().level == MPI_THREAD_MULTIPLE || (shared().level < MPI_THREAD_SERIALIZED && on_main_thread());
}

// One that fails is kept, since MPI may still point into it.
void drain_closed_teams() noexcept {
  shared().teams.remove_if([](Team& team) {
    bool freed = false;
    if (team.state >= State::closed) guard([&] { freed = team.drain(); });
    return freed;
  });
}

// MPI_Finalize() calls this first, whoever calls that. Groups may outlive it, so their teams stay in the list.
int before_finalising(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  const std::lock_guard lock(shared().mutex);
  shared().ended = true;
  guard([] {
    std::vector<Team*> left;
    for (Team& team : shared().teams) {
      if (team.has_formed()) left.push_back(&team);
    }
    for (const int64_t started_ns = now_ns(); now_ns() - started_ns < kPatienceAtEndNs; pause_since(started_ns)) {
      std::erase_if(left, [](Team* team) { return team->drain(); });
      if (left.empty()) break;
    }
  });
  return MPI_SUCCESS;
}

std::unique_lock<std::mutex> enter_first() {
  if (is_finalised()) fail(KEEL_INVALID_STATE, "MPI has been finalised");
  if (!is_initialised()) fail(KEEL_INVALID_STATE, "MPI has not been initialised");
  {
    const std::lock_guard lock(shared().mutex);
    if (shared().level < 0) KEEL_MPI_CHECKED(MPI_Query_thread, &shared().level);
  }
  std::unique_lock lock = enter();
  static bool watching = false;
  if (!watching) {
    int key = 0;
    const auto no_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) { return *copied = 0; };
    KEEL_MPI_CHECKED(MPI_Comm_create_keyval, no_copy, before_finalising, &key, nullptr);
    KEEL_MPI_CHECKED(MPI_Comm_set_attr, constants.self, key, nullptr);
    watching = true;
  }
  return lock;
}

MPI_Comm communicator_of(int32_t origin, const void* handle) {
  if (origin == KEEL_ORIGIN_WORLD) return constants.world;
  const MPI_Comm communicator = origin == KEEL_ORIGIN_MPI ? *static_cast<const MPI_Comm*>(handle)
                                                          : from_fortran(*static_cast<const int32_t*>(handle));
  check_communicator(communicator);
  return communicator;
}

// MPI cannot withdraw a collective, so one that has timed out is taken up again by the next call.
Team& form_team(MPI_Comm origin, Deadline deadline, std::unique_lock<std::mutex>& lock) {
  std::list<Team>& teams = shared().teams;
  const auto begun = std::ranges::find_if(
      teams, [&](const Team& team) { return team.state < State::open && team.origin() == origin; });
  Team& team = begun == teams.end() ? teams.emplace_back(origin) : *begun;
  for (const int64_t started_ns = now_ns(); !team.has_formed();) {
    if (deadline.passed()) fail(KEEL_TIMEOUT, "a rank of the communicator has not come, and MPI does not say which");
    lock.unlock();
    pause_since(started_ns);
    lock = enter();
  }
  team.state = State::open;
  return team;
}

keel_status open(int32_t origin, const void* handle, int64_t timeout_ns, void** out_team,
                 keel_team_info* out_info) noexcept {
  const Deadline deadline = Deadline::after(timeout_ns);
  return report([&] {
    int64_t unused = kUnused;
    generation.compare_exchange_strong(unused, watch_forks());
    check_not_forked();
    std::unique_lock lock(shared().mutex);
    load_library();
    lock.unlock();
    if (origin == KEEL_ORIGIN_WORLD) initialise(deadline.remaining());

    lock = enter_first();
    Team& team = form_team(communicator_of(origin, handle), deadline, lock);
    drain_closed_teams();
    *out_team = &team;
    *out_info = {team.rank(), team.size(), shared().level == MPI_THREAD_MULTIPLE ? KEEL_TEAM_ANY_THREAD : 0};
  });
}

Team& as_team(void* team) noexcept { return *static_cast<Team*>(team); }

void close(void* team) noexcept {
  if (is_forked()) return;
  const std::lock_guard lock(shared().mutex);
  as_team(team).state = State::closed;
  if (may_call_unasked()) drain_closed_teams();
}

keel_status send(void* team, int32_t peer, int32_t channel, const void* data, int64_t bytes,
                 void** out_request) noexcept {
  return report([&] {
    const std::unique_lock lock = enter();
    *out_request = &as_team(team).send(peer, channel, data, bytes);
  });
}

keel_status receive(void* team, int32_t peer, int32_t channel, void* data, int64_t capacity,
                    void** out_request) noexcept {
  return report([&] {
    const std::unique_lock lock = enter();
    if (!data) return as_team(team).drop(peer, channel);
    *out_request = &as_team(team).receive(peer, channel, data, capacity);
  });
}

keel_status test(void* team, void* request, int32_t* out_finished) noexcept {
  return report([&] {
    const std::unique_lock lock = enter();
    *out_finished = as_team(team).test(*static_cast<Team::Request*>(request)) ? 1 : 0;
  });
}

// One that goes on stays with its team, which ends it later.
int32_t abandon(void* team, void* request) noexcept {
  if (is_forked()) return 1;
  const std::lock_guard lock(shared().mutex);
  if (shared().ended) return 1;  // Finalising has ended it.
  auto& left = *static_cast<Team::Request*>(request);
  left.unwanted = true;
  const bool copied = !left.own_bytes.empty();
  bool ended = may_call_unasked();
  if (ended) guard([&] { ended = as_team(team).cancel(left); });
  return ended || copied ? 1 : 0;
}

constexpr keel_transport_ranks kRanks{
    .size = sizeof(keel_transport_ranks),
    .fit =
        []() noexcept {
          int32_t answer = KEEL_FIT_NONE;
          guard([&] { answer = fit(); });
          return answer;
        },
    .open = open,
    .close = close,
    .send = send,
    .receive = receive,
    .test = test,
    .abandon = abandon,
};

// It loads nothing, since listing the transports would otherwise bring two MPIs into the process.
keel_status start() noexcept { return report(locate_library); }

constexpr keel_transport kTable{
    .size = sizeof(keel_transport),
    .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
    .description = "Groups through " KEEL_MPI_TITLE,
    .start = start,
    .find_table = [](const char* name) noexcept -> const void* {
      return std::string_view(name) == KEEL_RANKS_TABLE ? &kRanks : nullptr;
    },
};

}  // namespace
}  // namespace keel::mpi

const keel_transport* keel_transport_entry(const keel_services* services) {
  keel::services = services;
  return &keel::mpi::kTable;
}
