// Ranks that work together. One user at a time has the group's turn, and its first failure lasts.
#pragma once

#include <keel/driver_group.h>
#include <keel/group.h>

#include <functional>

#include "comm/group/windows.h"
#include "sched/context.h"
#include "shmem/fd.h"

namespace keel::comm {

class Exchange;
class Post;
class Team;

struct GroupOptions {
  static GroupOptions from(std::span<const keel_attr> options);

  int64_t timeout_ns;
  bool single_copy;
};

class Group final : public Object {
 public:
  static constexpr Kind kKind = Kind::group;

  // The right to run collectives. Any number are held for one queue at once, or else one for a direct call.
  class Turn {
   public:
    Turn() = default;
    // Fails with the group's failure, or with KEEL_INVALID_STATE if another has the turn. `queue` may be null.
    explicit Turn(Group& group, const void* queue = nullptr);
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
  // Null for KEEL_NO_COLOR.
  [[nodiscard]] Ref<Group> split(int32_t color, int32_t key);

  Group(Context& context, std::unique_ptr<Post> post, GroupOptions options);
  ~Group() override;

  [[nodiscard]] Context& context() const noexcept { return *context_; }
  [[nodiscard]] int32_t rank() const noexcept { return table_.rank; }
  [[nodiscard]] int32_t size() const noexcept { return table_.ranks; }
  [[nodiscard]] int32_t machine() const noexcept;
  [[nodiscard]] bool spans_machines() const noexcept;
  [[nodiscard]] const keel_driver_group& table() const noexcept { return table_; }
  [[nodiscard]] Ref<Facts> facts();

  // These are safe from any thread, without the turn.

  // Throws the group's failure, if it has one. It costs one load.
  void check() const;
  // Fails the group, unless it has failed. Other ranks get KEEL_PEER_LOST, and read "rank N " and then `what`.
  void abort(keel_status own_status, std::string_view what) noexcept;
  // Spins, and then sleeps, until `ready` gives true. False if the deadline comes first. It fails as `check` does, and
  // notices a death within a second. Whoever makes `ready` true must then call `ring`.
  [[nodiscard]] bool wait_until(const std::function<bool()>& ready, Deadline deadline);
  // Wakes the waits of a rank on this machine. While none sleeps, it costs a fence and a load.
  void ring(int32_t rank) noexcept;

  // These are collective, need the turn, and wait on this thread. A failure fails the group. Ranks must agree on
  // `description`, which names the call and its arguments for a message.

  // Gives every rank's bytes, end to end. With none, it is a barrier.
  std::vector<std::byte> all_gather(std::string_view description, std::span<const std::byte> own);
  // Gives each rank's descriptor, this one's too. The group is on one machine.
  std::vector<shmem::Fd> all_gather_descriptors(std::string_view description, shmem::Fd own);

  // These need the turn.

  [[nodiscard]] Windows& windows() noexcept { return windows_; }
  // Sleeps until an exchange that was blocked may be able to go on.
  void await_news();

  // A Counted that other layers keep with the group, and that must not hold it. `make` is called once, under a lock.
  enum class Part : uint8_t { heap, barrier };
  Counted& part(Part which, const std::function<Ref<Counted>()>& make);

 private:
  struct Table : keel_driver_group {
    Group* group;
  };
  class Waker;

  static Table make_table(Group& group) noexcept;
  int32_t advance(const Exchange& exchange, const void* source, void* target, const keel_launch_args* args);

  Ref<Context> context_;
  GroupOptions options_;
  std::unique_ptr<Post> post_;
  Table table_;
  Windows windows_;
};

}  // namespace keel::comm
