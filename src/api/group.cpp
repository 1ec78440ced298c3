#include "comm/group/group.h"

#include "api/submission.h"
#include "comm/group/launch.h"
#include "ops/op.h"
#include "ops/registry.h"
#include "profile/recorder.h"

using namespace keel;
using comm::Group;

namespace {

// Checks what every way of making a group takes, before `make(context, options, deadline)` involves anyone else.
template <class Make>
keel_status form(keel_device* device, const keel_attr* options, size_t option_count, int64_t timeout_ns,
                 keel_group** out_group, Make&& make) noexcept {
  return guard([&] {
    keel_group*& result = cleared(out_group, "out_group");
    auto& context = from_handle<Context>(device, "device");
    const auto chosen = comm::GroupOptions::from(options_of(options, option_count));
    const Deadline deadline = deadline_of(timeout_ns);
    context.check_open();
    result = to_handle<keel_group>(std::forward<Make>(make)(context, chosen, deadline));
  });
}

}  // namespace

keel_status keel_group_join(keel_device* device, const char* name, int32_t rank, int32_t size, const keel_attr* options,
                            size_t option_count, int64_t timeout_ns, keel_group** out_group) noexcept {
  return form(device, options, option_count, timeout_ns, out_group,
              [&](Context& context, comm::GroupOptions chosen, Deadline deadline) {
                return Group::join(context, text(name, "name"), rank, size, chosen, deadline);
              });
}

keel_status keel_group_world(keel_device* device, const keel_attr* options, size_t option_count, int64_t timeout_ns,
                             keel_group** out_group) noexcept {
  return form(device, options, option_count, timeout_ns, out_group,
              [&](Context& context, comm::GroupOptions chosen, Deadline deadline) {
                const comm::Launch launch = comm::find_launch(deadline);
                return launch.team ? Group::of_team(context, launch.team, chosen, deadline)
                                   : Group::join(context, launch.name, launch.rank, launch.size, chosen, deadline);
              });
}

keel_status keel_group_adopt_mpi(keel_device* device, const void* communicator, const keel_attr* options,
                                 size_t option_count, int64_t timeout_ns, keel_group** out_group) noexcept {
  return form(device, options, option_count, timeout_ns, out_group,
              [&](Context& context, comm::GroupOptions chosen, Deadline deadline) {
                if (!communicator) refuse("communicator: expected a pointer to an MPI_Comm, got NULL");
                return Group::of_team(context, comm::open_team(KEEL_ORIGIN_MPI, communicator, deadline), chosen,
                                      deadline);
              });
}

keel_status keel_group_adopt_mpi_fortran(keel_device* device, int32_t communicator, const keel_attr* options,
                                         size_t option_count, int64_t timeout_ns, keel_group** out_group) noexcept {
  return form(device, options, option_count, timeout_ns, out_group,
              [&](Context& context, comm::GroupOptions chosen, Deadline deadline) {
                return Group::of_team(context, comm::open_team(KEEL_ORIGIN_MPI_FORTRAN, &communicator, deadline),
                                      chosen, deadline);
              });
}

keel_status keel_group_split(keel_group* group, int32_t color, int32_t key, keel_group** out_group) noexcept {
  return guard([&] {
    keel_group*& result = cleared(out_group, "out_group");
    result = to_handle<keel_group>(from_handle<Group>(group, "group").split(color, key));
  });
}

keel_status keel_group_split_by_machine(keel_group* group, keel_group** out_group) noexcept {
  return guard([&] {
    keel_group*& result = cleared(out_group, "out_group");
    auto& self = from_handle<Group>(group, "group");
    result = to_handle<keel_group>(self.split(self.machine(), 0));
  });
}

keel_status keel_group_rank(keel_group* group, int32_t* out_rank) noexcept {
  return guard([&] {
    int32_t& result = required(out_rank, "out_rank");
    result = from_handle<Group>(group, "group").rank();
  });
}

keel_status keel_group_size(keel_group* group, int32_t* out_size) noexcept {
  return guard([&] {
    int32_t& result = required(out_size, "out_size");
    result = from_handle<Group>(group, "group").size();
  });
}

keel_status keel_group_facts(keel_group* group, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(from_handle<Group>(group, "group").facts());
  });
}

keel_status keel_group_barrier(keel_group* group, keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    auto& self = from_handle<Group>(group, "group");
    Context& context = submission.context(self.context());
    const Queue* const ordered = submission.queue();
    if (!ordered && !tracing(kCommands)) return self.barrier();
    const Ref<Op> op = Op::lone(context, find_operator("barrier"), {}, {}, Ref(self));
    submission.send(context, op->command({}, ordered ? ordered->id : Group::Turn::kDirectCall));
  });
}

keel_status keel_group_abort(keel_group* group, const char* reason) noexcept {
  return guard(
      [&] { from_handle<Group>(group, "group").abort(reason && *reason ? format("aborted: {}", reason) : "aborted"); });
}

keel_status keel_group_retain(keel_group* group) noexcept { return retain_handle(group, Kind::group, "group"); }

keel_status keel_group_release(keel_group* group) noexcept { return release_handle(group, Kind::group, "group"); }
