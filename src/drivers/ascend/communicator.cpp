#include "communicator.h"

#include <set>

#include "base/process.h"

namespace keel::ascend {
namespace {

constexpr const char* kFirstMeeting = "a first collective through HCCL";

}  // namespace

Hccl& hccl() {
  static auto* const library = new Hccl;
  return *library;
}

Communicator::Communicator(Device& device, const keel_driver_group& group)
    : device_(device), group_(group), meeting_(group), tokens_(group.ranks) {}

Communicator::~Communicator() {
  if (connector_.joinable()) connector_.join();
  if (native_) device_.run_quietly([&] { hccl().HcclCommDestroy(native_); });
}

// HCCL refuses ranks that share an NPU. Two in one process would never get that far, since they connect in turn.
int32_t Communicator::compare_devices(const keel_launch_args& args) {
  if (tokens_.empty()) return KEEL_LAUNCH_DONE;
  const keel_collective gathering{
      .description = kFirstMeeting, .pattern = KEEL_PATTERN_ALL_GATHER, .dtype = KEEL_I64, .count = 1};
  const int32_t progress = meeting_.exchange(args, gathering, &device_.token, tokens_.data());
  if (progress != KEEL_LAUNCH_DONE) return progress;
  if (std::set(tokens_.begin(), tokens_.end()).size() < tokens_.size()) {
    fail(KEEL_UNSUPPORTED, "HCCL needs an NPU for each rank, and some of this group's share one");
  }
  tokens_.clear();
  return KEEL_LAUNCH_DONE;
}

int32_t Communicator::connect(const keel_launch_args& args) {
  if (connected_) return KEEL_LAUNCH_DONE;
  if (const int32_t progress = compare_devices(args); progress != KEEL_LAUNCH_DONE) return progress;
  if (!connecting_.valid()) {
    if (!meeting_.is_under_way() && group_.rank == 0) hccl().HcclGetRootInfo(&root_);
    // The other ranks have zeros. Unlike a broadcast, this also shows each that all have come.
    const keel_collective sharing{
        .description = kFirstMeeting, .pattern = KEEL_PATTERN_ALL_REDUCE, .dtype = KEEL_U8, .count = sizeof root_};
    const int32_t progress = meeting_.exchange(args, sharing, &root_, &root_);
    if (progress != KEEL_LAUNCH_DONE) return progress;
    // It takes seconds and cannot be interrupted, so it keeps neither the device nor a caller with a timeout.
    const auto task = std::make_shared<std::packaged_task<void()>>([this] {
      const std::lock_guard one_at_a_time(device_.connecting);
      device_.run([&] { hccl().HcclCommInitRootInfo(group_.ranks, &root_, group_.rank, &native_); });
    });
    std::future<void> result = task->get_future();
    connector_ = start_thread("keel-hccl", [task] { (*task)(); });
    connecting_ = std::move(result);
  }
  if (const int32_t progress = meeting_.await(connecting_); progress != KEEL_LAUNCH_DONE) return progress;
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
