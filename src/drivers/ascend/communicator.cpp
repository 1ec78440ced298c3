#include "communicator.h"

#include "base/process.h"

namespace keel::ascend {

Hccl& hccl() {
  static auto* const library = new Hccl;
  return *library;
}

Communicator& Communicator::of(Device& device, const keel_driver_group& group) {
  if (!group.attached(&group)) {
    group.attach(&group, new Communicator(device, group), [](void* self) { delete static_cast<Communicator*>(self); });
  }
  return *static_cast<Communicator*>(group.attached(&group));
}

Communicator::Communicator(Device& device, const keel_driver_group& group)
    : device_(device), group_(group), meeting_(group) {}

Communicator::~Communicator() {
  if (connector_.joinable()) connector_.join();
  if (native_) device_.run_quietly([&] { hccl().HcclCommDestroy(native_); });
}

int32_t Communicator::connect(const keel_launch_args& args) {
  if (connected_) return KEEL_LAUNCH_DONE;
  if (!connecting_.valid()) {
    if (!meeting_.is_under_way() && group_.rank == 0) hccl().HcclGetRootInfo(&root_);
    // The other ranks have zeros. Unlike a broadcast, this also shows each that all have come.
    const keel_collective sharing{.description = "a first collective through HCCL",
                                  .pattern = KEEL_PATTERN_ALL_REDUCE,
                                  .dtype = KEEL_U8,
                                  .count = sizeof root_};
    const int32_t progress = meeting_.exchange(args, sharing, &root_, &root_);
    if (progress != KEEL_LAUNCH_DONE) return progress;
    // It takes seconds and cannot be interrupted, so it keeps neither the device nor a caller with a timeout.
    const auto task = std::make_shared<std::packaged_task<void()>>(
        [this] { device_.run([&] { hccl().HcclCommInitRootInfo(group_.ranks, &root_, group_.rank, &native_); }); });
    std::future<void> result = task->get_future();
    connector_ = start_thread("keel-hccl", [task] { (*task)(); });
    connecting_ = std::move(result);
  }
  if (connecting_.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    check_keel(group_.check(&group_));
    return KEEL_LAUNCH_YIELDED;
  }
  connector_.join();
  explain([] { return "HCCL, which needs an NPU for each rank, did not connect the group"; },
          [&] { connecting_.get(); });
  connected_ = true;
  return KEEL_LAUNCH_DONE;
}

void Communicator::check() const {
  check_keel(group_.check(&group_));
  HcclResult error = HCCL_SUCCESS;
  if (hccl().HcclGetCommAsyncError && hccl().HcclGetCommAsyncError.unchecked(native_, &error) == HCCL_SUCCESS &&
      error != HCCL_SUCCESS) {
    fail(KEEL_PEER_LOST, "HCCL's network failed: HcclGetCommAsyncError reports {}", error);
  }
}

}  // namespace keel::ascend
