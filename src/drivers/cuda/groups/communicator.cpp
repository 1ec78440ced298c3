#include "drivers/cuda/groups/communicator.h"

#include <set>

#include "base/process.h"
#include "base/settings.h"

namespace keel::cuda {
namespace {

constexpr const char* kFirstMeeting = "a first collective on CUDA";

// Throws the communicator's failure, if it has one.
bool is_in_progress(ncclComm_t native) {
  ncclResult_t state = ncclSuccess;
  nccl().ncclCommGetAsyncError(native, &state);
  nccl().ncclCommGetAsyncError.check(state);
  return state == ncclInProgress;
}

}  // namespace

Nccl::Nccl()
    : Library({.name = "nccl",
               .files = "libnccl.so.2",
               .package = "nccl",
               .setting = "KEEL_NCCL_PATH",
               .feature = "nccl"}) {}

Error Nccl::translate(int status) const {
  std::string message = ncclGetErrorString.unchecked(status);
  if (const char* const more = ncclGetLastError.unchecked(nullptr); more && *more) append_item(message, more, ": ");
  return {status == ncclRemoteError ? KEEL_PEER_LOST : KEEL_DEVICE_ERROR, message};
}

Nccl& nccl() {
  static Nccl* const library = [] {
    auto made = std::make_unique<Nccl>();
    made->find_and_load();
    return made.release();
  }();
  return *library;
}

Communicator::Communicator(Device& device, const keel_driver_group& group)
    : device_(device), group_(group), meeting_(group), choice_(choice_setting("KEEL_CUDA_NCCL")), gpus_(group.ranks) {
  if (!choice_.empty() && !has_word("auto always never", choice_)) {
    refuse("KEEL_CUDA_NCCL: expected auto, always or never, got '{}'", choice_);
  }
  cu().cuDeviceGetUuid_v2(&gpus_[group.rank], device.native());
}

// Destroying finishes sending to the other ranks, which it could not do to one that is gone.
Communicator::~Communicator() {
  if (!native_) return;
  guard([&] {
    const gpu::OnDevice here(device_);
    const BesideCaptures beside;
    if (group_.check(&group_) == KEEL_OK) nccl().ncclCommDestroy(native_.release());
    native_.reset();
  });
}

std::string Communicator::obstacle() const {
  std::set<std::string_view> distinct;
  for (const CUuuid& gpu : gpus_) distinct.emplace(gpu.bytes, sizeof gpu.bytes);
  if (choice_ == "never") return "KEEL_CUDA_NCCL is never";
  if (distinct.size() < gpus_.size()) return "some of its ranks share a GPU";
  if (group_.ranks == 1 && choice_ != "always") return "it has one rank";
  return guard([] { nccl().require(); }) == KEEL_OK ? "" : last_error();
}

void Communicator::make_offer() {
  const std::string why = obstacle();
  offer_.declines = why.empty() ? 0 : 1;
  if (why.empty() && group_.rank == 0) nccl().ncclGetUniqueId(&offer_.id);
  if (why.empty()) return;
  if (choice_ == "always") fail(KEEL_UNSUPPORTED, "KEEL_CUDA_NCCL is always, and the group cannot use NCCL: {}", why);
  services->log(KEEL_LOG_INFO, format("a group goes through the host, not NCCL: {}", why).c_str());
}

// It takes seconds, cannot be interrupted, and may never end if a rank dies. So it has a thread that nothing waits for.
void Communicator::start_connecting() {
  const auto task = std::make_shared<std::packaged_task<Native()>>(
      [context = device_.context(), ranks = group_.ranks, rank = group_.rank, id = offer_.id] {
        cu().cuCtxPushCurrent_v2(context);
        const BesideCaptures beside;
        ncclComm_t native = nullptr;
        const ncclResult_t status = nccl().ncclCommInitRank.unchecked(&native, ranks, id, rank);
        Native made(native);  // Even a failure may leave one.
        nccl().ncclCommInitRank.check(status);
        while (is_in_progress(native)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return made;
      });
  connecting_ = task->get_future();
  start_thread("keel-nccl", [task] { (*task)(); }).detach();
}

int32_t Communicator::finish_connecting() {
  if (const int32_t progress = meeting_.await(connecting_); progress != KEEL_LAUNCH_DONE) return progress;
  native_ =
      explain([] { return "NCCL did not connect the group, which KEEL_CUDA_NCCL=never would take through the host"; },
              [&] { return connecting_.get(); });
  stage_ = Stage::settled;
  return KEEL_LAUNCH_DONE;
}

int32_t Communicator::connect(const keel_launch_args& args) {
  if (failure_) throw Error(*failure_);
  if (stage_ == Stage::comparing_gpus) {
    const keel_collective gathering{
        .description = kFirstMeeting, .pattern = KEEL_PATTERN_ALL_GATHER, .dtype = KEEL_U8, .count = sizeof(CUuuid)};
    const int32_t progress = meeting_.exchange(args, gathering, &gpus_[group_.rank], gpus_.data());
    if (progress != KEEL_LAUNCH_DONE) return progress;
    make_offer();
    stage_ = Stage::sharing_offer;
  }
  if (stage_ == Stage::sharing_offer) {
    const keel_collective sharing{.description = kFirstMeeting,
                                  .pattern = KEEL_PATTERN_ALL_REDUCE,
                                  .reduction = KEEL_REDUCE_MAX,
                                  .dtype = KEEL_U8,
                                  .count = sizeof offer_};
    const int32_t progress = meeting_.exchange(args, sharing, &offer_, &offer_);
    if (progress != KEEL_LAUNCH_DONE) return progress;
    if (offer_.declines && choice_ == "always") {
      fail(KEEL_UNSUPPORTED, "KEEL_CUDA_NCCL is always, and another rank cannot use NCCL");
    }
    if (!offer_.declines) start_connecting();
    stage_ = offer_.declines ? Stage::settled : Stage::connecting;
  }
  return stage_ == Stage::connecting ? finish_connecting() : KEEL_LAUNCH_DONE;
}

// The first call of a kind also connects, which may wait for a rank that has died.
void Communicator::issue(const std::function<void(ncclComm_t)>& calls) {
  abort_if_throws([&] {
    for (calls(native()); is_in_progress(native()); std::this_thread::yield()) check_keel(group_.check(&group_));
  });
}

void Communicator::check() {
  abort_if_throws([&] {
    check_keel(group_.check(&group_));
    is_in_progress(native());
  });
}

void Communicator::abort_if_throws(const std::function<void()>& body) {
  if (failure_) throw Error(*failure_);
  try {
    body();
  } catch (...) {
    failure_ = current_error();
    const BesideCaptures beside;
    native_.reset();
    throw;
  }
}

}  // namespace keel::cuda
