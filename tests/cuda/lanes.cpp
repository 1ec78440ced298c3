// Runs a kernel, one block at a time. Each lane is a fiber, which runs until it must wait for others.
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "shell.h"
#include "state.h"

namespace cuda_double {
namespace {

constexpr unsigned kWarp = 32, kMostLanes = 1024;
// Not a power of two, or the stacks' tops would all compete for the same lines of the cache.
constexpr size_t kStackBytes = (128 << 10) + 1088;
constexpr size_t kDynamicRoom = 228 << 10, kStaticRoom = 48 << 10;

using Resumption = void *[5];

struct PendingCopy {
  void *target;
  std::array<char, 16> bytes;
  int batch;
};

struct Lane {
  enum Status : uint8_t { ready, at_barrier, at_meeting, ended } status;
  bool has_fiber, awaited;
  Resumption resumption;
  unsigned mask;  // These three are of its meeting.
  Meeting meeting;
  void *record;
  int batches;
  std::vector<PendingCopy> copies;
};

// Who last read or wrote a byte of shared memory.
struct Touch {
  static constexpr uint16_t kSeveral = UINT16_MAX;
  uint32_t time;
  uint16_t warp, lane;
};
struct Touches {
  Touch read, write;
};

struct Executor {
  Machine machine;
  const Launch *launch;
  Resumption scheduler;
  Failure failure;
  Lane lanes[kMostLanes];
  unsigned lane;
  bool any_awaited;

  int votes, last_votes;
  uintptr_t barrier_site;
  // It ticks at each barrier and meeting. What was done before a lane's last one is in order with what it does now.
  uint32_t clock, block_time, warp_times[kMostLanes / kWarp];

  std::vector<std::shared_ptr<Allocation>> reached;
  alignas(128) unsigned char dynamic_shared[kDynamicRoom];
  Touches touches[kDynamicRoom + kStaticRoom];
};
Executor *executor;

[[gnu::noinline, noreturn]] void resume(Resumption &resumption) { __builtin_longjmp(resumption, 1); }

[[gnu::noinline]] void switch_fiber(Resumption &from, Resumption &to) {
  if (__builtin_setjmp(from) == 0) resume(to);
}

Lane &this_lane() { return executor->lanes[executor->lane]; }

void pause_as(Lane::Status status) {
  this_lane().status = status;
  switch_fiber(this_lane().resumption, executor->scheduler);
}

// Gives the place in the module of each call that led here, innermost first.
template <class Visit>
[[gnu::always_inline]] inline void for_each_caller(const Visit &visit) {
  const KernelImage &image = *executor->launch->image;
  bool within = false;
  for (auto *frame = static_cast<void **>(__builtin_frame_address(0));; frame = static_cast<void **>(frame[0])) {
    const auto *caller = static_cast<unsigned char *>(frame[1]);
    if (within != (caller >= image.start && caller < image.end) && std::exchange(within, true)) return;
    if (within) visit(static_cast<uintptr_t>(caller - image.start - 1));
  }
}

void describe_fault(int status, const char *why) {
  std::string command =
      "addr2line -Cfips -e /proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(executor->launch->file);
  for_each_caller([&](uintptr_t place) {
    char text[24];
    snprintf(text, sizeof text, " %zx", place);
    command += text;
  });
  executor->failure = {status, std::string(why) + ", in lane " + std::to_string(executor->lane) + " of block " +
                                   std::to_string(executor->machine.block.x) + "\n" + run_command(command).output};
}

[[noreturn]] void fault(int status, const char *why) {
  describe_fault(status, why);
  resume(executor->scheduler);
}

[[noreturn]] void fault_at(int status, const char *what, uintptr_t place, size_t bytes, Access access) {
  char why[200];
  snprintf(why, sizeof why, "a %s of %zu bytes at %#zx %s", access == Access::read ? "read" : "write", bytes, place,
           what);
  fault(status, why);
}

// Two writes are not taken for a race, since lanes may all write one value.
void check_for_races(size_t offset, size_t bytes, Access access) {
  const Touch now = {executor->clock, static_cast<uint16_t>(executor->lane / kWarp),
                     static_cast<uint16_t>(executor->lane)};
  const uint32_t block_time = executor->block_time, warp_time = executor->warp_times[now.warp];
  const auto races = [&](const Touch &earlier) {
    return earlier.time >= (earlier.warp == now.warp ? warp_time : block_time) && earlier.lane != now.lane;
  };
  for (Touches *byte = executor->touches + offset, *end = byte + bytes; byte < end; ++byte) {
    if (races(access == Access::read ? byte->write : byte->read) || (access == Access::atomic && races(byte->write)))
      fault_at(CUDA_ERROR_LAUNCH_FAILED, "of shared memory races with another lane's access", offset, bytes, access);
    if (access == Access::write) byte->write = now;
    if (access != Access::read) continue;
    const uint16_t warp = byte->read.warp;
    byte->read = races(byte->read) ? Touch{now.time, warp == now.warp ? warp : Touch::kSeveral, Touch::kSeveral} : now;
  }
}

Allocation *reached_allocation(uintptr_t address, size_t bytes) {
  for (const auto &allocation : executor->reached) {
    if (allocation->holds(address, bytes)) return allocation.get();
  }
  auto found = reach(address, bytes);
  if (!found) return nullptr;
  if (!found->writers) found->writers = static_cast<uint32_t *>(calloc(found->bytes / 16 + 1, sizeof(uint32_t)));
  return executor->reached.emplace_back(std::move(found)).get();
}

void check_global(uintptr_t address, size_t bytes, Access access) {
  Allocation *const allocation = reached_allocation(address, bytes);
  if (!allocation)
    fault_at(CUDA_ERROR_ILLEGAL_ADDRESS, "is outside shared memory and every allocation", address, bytes, access);
  uint32_t &writer = allocation->writers[(address - allocation->start) / 16];
  if (!this_lane().awaited && (access != Access::read || writer >= running().first_unfinished)) {
    fault_at(CUDA_ERROR_LAUNCH_FAILED, "races with earlier kernels, which it has not awaited", address, bytes, access);
  }
  if (access != Access::read) writer = running().kernel;
}

void check(const void *pointer, size_t bytes, size_t alignment, Access access, Space space) {
  const KernelImage &image = *executor->launch->image;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto within = [&](const unsigned char *start, const unsigned char *end) {
    return pointer >= start && pointer < end && address + bytes <= reinterpret_cast<uintptr_t>(end);
  };
  if (access == Access::read && within(image.start, image.static_shared)) return;  // A constant.
  if ((address & (alignment - 1)) != 0)
    fault_at(CUDA_ERROR_MISALIGNED_ADDRESS, "is misaligned", address, bytes, access);
  unsigned char *const dynamic = executor->dynamic_shared;
  const bool is_dynamic = within(dynamic, dynamic + executor->launch->shared_bytes);
  const bool is_shared = is_dynamic || within(image.static_shared, image.end);
  if (space == (is_shared ? Space::global : Space::shared))
    fault_at(CUDA_ERROR_ILLEGAL_ADDRESS, is_shared ? "is not global" : "is not shared", address, bytes, access);
  if (!is_shared) return check_global(address, bytes, access);
  const auto *const first = static_cast<const unsigned char *>(pointer);
  check_for_races(is_dynamic ? first - dynamic : kDynamicRoom + (first - image.static_shared), bytes, access);
}

int barrier(int vote) {
  uintptr_t site = 1;
  for_each_caller([&](uintptr_t place) { site = site * 1'000'003 + place; });
  if (executor->barrier_site != 0 && executor->barrier_site != site)
    fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "other lanes wait at another barrier");
  executor->barrier_site = site;
  executor->votes += vote != 0;
  pause_as(Lane::at_barrier);
  return executor->last_votes;
}

// Holds the meeting that this lane waits for, if all are there.
void try_meeting(unsigned index) {
  const Lane &lane = executor->lanes[index];
  Lane *const warp = executor->lanes + index / kWarp * kWarp;
  void *records[kWarp] = {};
  for (unsigned i = kWarp; i-- > 0;) {
    if ((lane.mask >> i & 1) == 0 || warp[i].status == Lane::ended) continue;
    if (warp[i].status != Lane::at_meeting || warp[i].mask != lane.mask || warp[i].meeting != lane.meeting) return;
    records[i] = warp[i].record;
  }
  lane.meeting(records);
  for (unsigned i = 0; i < kWarp; ++i) {
    if (records[i]) warp[i].status = Lane::ready;
  }
  executor->warp_times[index / kWarp] = ++executor->clock;
}

void meet(unsigned mask, Meeting meeting, void *record) {
  Lane &lane = this_lane();
  if ((mask >> executor->lane % kWarp & 1) == 0) fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "the mask leaves out its lane");
  lane.mask = mask;
  lane.meeting = meeting;
  lane.record = record;
  lane.status = Lane::at_meeting;
  do {
    try_meeting(executor->lane);
    pause_as(lane.status);
    // The scheduler wakes it early when a lane has ended, or when no lane can go on.
    if (executor->failure.status != 0) fault(executor->failure.status, "the rest of its mask never joins it");
  } while (lane.status == Lane::at_meeting);
}

void await_earlier() { this_lane().awaited = executor->any_awaited = true; }

void start_copy(void *target, const void *source) {
  check(target, 16, 16, Access::write, Space::shared);
  PendingCopy &copy = this_lane().copies.emplace_back(PendingCopy{target, {}, this_lane().batches});
  if (source) memcpy(copy.bytes.data(), source, 16);
  memset(target, 0xFF, 16);
}

void commit_copies() { ++this_lane().batches; }

void await_copies(int newest_left) {
  std::vector<PendingCopy> &copies = this_lane().copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->batch < this_lane().batches - newest_left; ++copy) {
    check(copy->target, 16, 16, Access::write, Space::shared);
    memcpy(copy->target, copy->bytes.data(), 16);
  }
  copies.erase(copies.begin(), copy);
}

// PTX leaves the rounding open. Tensor cores are known to truncate, which is also the harder case for a test.
void multiply(const float (&a)[16][16], const float (&b)[16][8], float (&c)[16][8]) {
  for (int row = 0; row < 16; ++row) {
    double sums[8];
    for (int column = 0; column < 8; ++column) sums[column] = c[row][column];
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) sums[column] += double{a[row][k]} * b[k][column];
    }
    for (int column = 0; column < 8; ++column) {
      constexpr uint64_t kBeyondFloat = (uint64_t{1} << 29) - 1;
      c[row][column] = static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(sums[column]) & ~kBeyondFloat));
    }
  }
}

[[noreturn]] void run_fiber() {
  for (;;) {
    executor->launch->image->run(executor->launch->parameter.data());
    pause_as(Lane::ended);
  }
}

[[gnu::noinline]] void start_fiber(unsigned index) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {reinterpret_cast<void *>(executor->machine.stacks + index * kStackBytes), 0, kStackBytes};
  context.uc_link = nullptr;
  makecontext(&context, run_fiber, 0);
  if (__builtin_setjmp(executor->scheduler) == 0) setcontext(&context);
}

void run_lane(unsigned index) {
  executor->lane = executor->machine.thread.x = index;
  if (std::exchange(this_lane().has_fiber, true)) {
    switch_fiber(executor->scheduler, this_lane().resumption);
  } else {
    start_fiber(index);
  }
  if (executor->failure.status == 0) return;
  for (Lane &lane : executor->lanes) lane.has_fiber = false;
  throw std::exchange(executor->failure, {});
}

// Until each of its lanes has ended or is at a barrier.
void run_warp(unsigned first) {
  const auto run_those = [&](Lane::Status status) {
    bool any = false;
    for (unsigned index = first; index < first + kWarp; ++index) {
      if (executor->lanes[index].status != status) continue;
      run_lane(index);
      any = true;
    }
    return any;
  };
  for (;;) {
    while (run_those(Lane::ready)) {
    }
    const uint32_t before = executor->clock;
    if (!run_those(Lane::at_meeting)) return;
    if (executor->clock != before) continue;
    executor->failure.status = CUDA_ERROR_ILLEGAL_INSTRUCTION;
    run_those(Lane::at_meeting);
  }
}

void run_block(const Launch &launch) {
  const unsigned count = (launch.block.x + kWarp - 1) / kWarp * kWarp;
  memset(executor->dynamic_shared, 0xFF, launch.shared_bytes);
  memset(launch.image->static_shared, 0xFF, launch.image->end - launch.image->static_shared);
  for (unsigned index = 0; index < count; ++index) {
    Lane &lane = executor->lanes[index];
    lane.status = index < launch.block.x ? Lane::ready : Lane::ended;
    lane.awaited = !running().starts_early;
    lane.batches = 0;
    lane.copies.clear();
  }
  do {
    executor->block_time = ++executor->clock;
    std::fill_n(executor->warp_times, count / kWarp, executor->clock);
    executor->last_votes = std::exchange(executor->votes, 0);
    executor->barrier_site = 0;
    for (unsigned first = 0; first < count; first += kWarp) run_warp(first);
    for (unsigned index = 0; index < count; ++index) {
      if (executor->lanes[index].status == Lane::at_barrier) executor->lanes[index].status = Lane::ready;
    }
  } while (executor->barrier_site != 0);
}

Executor *make_executor() {
  constexpr size_t kBytes = kMostLanes * kStackBytes;
  void *const stacks = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  require(stacks != MAP_FAILED, CUDA_ERROR_LAUNCH_FAILED, "the double has no memory for stacks");
  auto *const made = new Executor();
  made->machine = {.dynamic_shared = made->dynamic_shared,
                   .stacks = reinterpret_cast<uintptr_t>(stacks),
                   .stack_bytes = kBytes,
                   .check = check,
                   .fault = fault,
                   .barrier = barrier,
                   .meet = meet,
                   .await_earlier = await_earlier,
                   .start_copy = start_copy,
                   .commit_copies = commit_copies,
                   .await_copies = await_copies,
                   .multiply = multiply};
  return made;
}

}  // namespace

void run_kernel(const Launch &launch) {
  if (!executor) executor = make_executor();
  require(static_cast<size_t>(launch.image->end - launch.image->static_shared) <= kStaticRoom, CUDA_ERROR_LAUNCH_FAILED,
          "it has too much static shared memory");
  executor->launch = &launch;
  executor->any_awaited = false;
  executor->reached.clear();
  Machine &machine = *(*launch.image->machine = &executor->machine);
  machine.grid_size = launch.grid;
  machine.block_size = launch.block;
  const uint64_t plane = uint64_t{launch.grid.x} * launch.grid.y, blocks = plane * launch.grid.z;
  for (uint64_t turn = 0; turn < blocks; ++turn) {
    const uint64_t block = running().kernel % 2 == 0 ? turn : blocks - 1 - turn;  // CUDA promises no order.
    machine.block = {static_cast<unsigned>(block % launch.grid.x), static_cast<unsigned>(block % plane / launch.grid.x),
                     static_cast<unsigned>(block / plane)};
    run_block(launch);
  }
  executor->reached.clear();
  require(executor->any_awaited || !running().starts_early, CUDA_ERROR_LAUNCH_FAILED,
          "it starts early and never awaits earlier kernels, so later ones would not wait for those either");
}

}  // namespace cuda_double
