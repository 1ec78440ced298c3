// Ranks that work together. One user at a time has the group's turn, and its first failure lasts.
#pragma once

#include <keel/driver_group.h>
#include <keel/group.h>

#include <functional>

#include "base/host_collectives.h"
#include "comm/group/windows.h"
#include "sched/context.h"
#include "shmem/fd.h"

namespace keel::comm {

struct Card;
struct Exchange;
class Passage;
class Post;
class Team;
class Waker;

struct GroupOptions {
  static GroupOptions from(std::span<const keel_attr> options);

  int64_t timeout_ns;
};

class Group final : public Object {
 public:
  static constexpr Kind kKind = Kind::group;

  // The right to run collectives. Any number are held for one queue at once, or else one for a direct call.
  class Turn {
   public:
    // Users other than a queue, which gives its id.
    static constexpr int64_t kThisThread = 0;   // It holds no device, and so sleeps where it waits.
    static constexpr int64_t kDirectCall = -1;  // A command with no queue.

    Turn() = default;
    // Fails with the group's failure, or with KEEL_INVALID_STATE if another has the turn.
    explicit Turn(Group& group, int64_t user = kThisThread);
    Turn(Turn&& other) noexcept : group_(std::exchange(other.group_, nullptr)) {}
    Turn& operator=(Turn other) noexcept {
      std::swap(group_, other.group_);
      return *this;
    }
    ~Turn();

    [[nodiscard]] Group* group() const noexcept { return group_; }

   private:
    Group* group_ = nullptr;  // The holder keeps it alive.
  };

  // In forming.cpp.
  static Ref<Group> join(Context& context, std::string_view name, int32_t rank, int32_t size, GroupOptions options,
                         Deadline deadline);
  static Ref<Group> of_team(Context& context, const std::shared_ptr<Team>& team, GroupOptions options,
                            Deadline deadline);
  // These two are collective, and take the turn. The first gives null for KEEL_NO_COLOR.
  [[nodiscard]] Ref<Group> split(int32_t color, int32_t key);
  void barrier();  // In group.cpp.

  Group(Context& context, std::unique_ptr<Post> post, GroupOptions options);
  ~Group() override;

  [[nodiscard]] Context& context() const noexcept { return *context_; }
  [[nodiscard]] int32_t rank() const noexcept { return table_.rank; }
  [[nodiscard]] int32_t size() const noexcept { return table_.ranks; }
  [[nodiscard]] int32_t machine() const noexcept;
  [[nodiscard]] bool spans_machines() const noexcept;
  [[nodiscard]] const keel_driver_group& table() const noexcept { return table_; }
  [[nodiscard]] Ref<Facts> facts();
  // The exchange that is all the work of a lone collective's plan on the host, or null. In table.cpp.
  [[nodiscard]] const Exchange* sole_exchange(const void* host_plan) const noexcept;

  // These are safe from any thread, without the turn.

  // Throws the group's failure, if it has one. It costs one load.
  void check() const;
  // The same, and it notices a death. It costs a load for each rank.
  void check_lives() const;
  // Fails the group with KEEL_PEER_LOST, unless it has failed. The message is "rank N " and then `what`.
  void abort(std::string_view what) noexcept;
  // Spins, and then sleeps, until `ready` gives true. False if the deadline comes first. It fails as `check` does, and
  // notices a death within a second. Whoever makes `ready` true must then call `ring`.
  [[nodiscard]] bool wait_until(const std::function<bool()>& ready, Deadline deadline);
  // Wakes the waits of a rank on this machine. While none sleeps, it costs a fence and a load.
  void ring(int32_t rank) noexcept;

  // These are collective, need the turn, and wait on this thread. A failure fails the group. Ranks must agree on
  // `description`, which names the call and its arguments for a message.

  void run(const Exchange& exchange, const void* source, void* target);
  // Gives every rank's bytes, end to end.
  std::vector<std::byte> all_gather(std::string_view description, std::span<const std::byte> own);
  // Gives each rank's descriptor, this one's too. The group is on one machine.
  std::vector<shmem::Fd> all_gather_descriptors(std::string_view description, shmem::Fd own);

  // It needs the turn.
  [[nodiscard]] Windows& windows() noexcept { return windows_; }
  // The symmetric heap, which must not hold the group. `make` is called once.
  Counted& heap(const std::function<Ref<Counted>()>& make);

 private:
  struct Table : keel_driver_group {
    Group* group;
  };

  // In forming.cpp.
  static Ref<Group> open(Context& context, std::unique_ptr<Post> post, GroupOptions options, int64_t timeout_ns,
                         Post* whole = nullptr);
  Ref<Group> form_part(std::string_view description, Card own, GroupOptions options);

  // In table.cpp.
  static Table make_table(Group& group) noexcept;

  // As keel_driver_group::advance.
  int32_t advance(const Exchange& exchange, const void* source, void* target, const keel_launch_args* args);
  int32_t make_progress(const Exchange& exchange, const keel_launch_args* args);
  Deadline check_wait(const Exchange& exchange);

  Ref<Context> context_;
  const HostCollectives& host_;
  GroupOptions options_;
  std::unique_ptr<Post> post_;
  Post* whole_ = nullptr;  // That of the group it is split from, while it forms. A rank may fail before it has a part.
  Table table_;
  Windows windows_;
  std::unique_ptr<Passage> passage_;
  std::unique_ptr<Waker> waker_;
  std::unique_ptr<const Exchange> barrier_;
  Timing& barrier_timing_;
  std::atomic<uint64_t> turn_{0};
  int64_t waiting_since_ = 0;  // When it gave up spinning, if nothing has come since.
  void* attached_ = nullptr;
  void (*destroy_attached_)(void*) = nullptr;
  std::once_flag heap_made_;
  Ref<Counted> heap_;  // Last, since its thread may be waiting on the rest.
};

}  // namespace keel::comm
