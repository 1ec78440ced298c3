#include <algorithm>

#include "drivers/cuda/groups/communicator.h"
#include "drivers/cuda/groups/groups.h"
#include "drivers/cuda/stream.h"
#include "drivers/gpu/operators/collectives/staging.h"

namespace keel::cuda {
namespace {

using Runs = std::vector<gpu::Transfer::Run>;

// By keel_dtype, and by KEEL_REDUCE_ value.
constexpr ncclDataType_t kTypes[] = {ncclUint8, ncclFloat32, ncclFloat16, ncclBfloat16, ncclFloat64,
                                     ncclInt8,  ncclUint8,   ncclInt32,   ncclInt64,    ncclUint8};
constexpr ncclRedOp_t kOperations[] = {ncclSum, ncclProd, ncclMin, ncclMax};
static_assert(kTypes[KEEL_BF16] == ncclBfloat16 && kTypes[KEEL_I64] == ncclInt64 && std::size(kTypes) == KEEL_BOOL + 1);

// Calls that must run side by side. A group that was begun is ended whatever happens.
template <class Body>
void together(const Body& body) {
  nccl().ncclGroupStart();
  try {
    body();
  } catch (...) {
    nccl().ncclGroupEnd.unchecked();
    throw;
  }
  nccl().ncclGroupEnd();
}

// A transfer's host step.
class NcclStep {
 public:
  explicit NcclStep(const gpu::Transfer& transfer)
      : transfer_(transfer),
        sent_(transfer.sent()),
        received_(transfer.received()),
        element_(dtype_size(transfer.call.dtype)),
        agreement_(Agreement::on(transfer.call, transfer.group)) {}

  int32_t operator()(gpu::Stream& stream, const gpu::Frame& frame, const keel_launch_args& args) const {
    auto& communicator = kept_by<Communicator>(transfer_.group, as_cuda(stream.device()));
    int32_t progress = communicator.connect(args);
    if (progress != KEEL_LAUNCH_DONE) return progress;
    if (!communicator.native()) return gpu::stage(transfer_, stream, frame, args);
    progress = communicator.meeting().agree(args, agreement_);
    if (progress != KEEL_LAUNCH_DONE) return progress;
    stream.watch([&communicator] { communicator.check(); });
    const BesideCaptures beside;
    communicator.issue([&](ncclComm_t comm) {
      issue(as_cuda(stream), comm, transfer_.source.place.in(frame), transfer_.target.place.in(frame));
    });
    return KEEL_LAUNCH_DONE;
  }

 private:
  [[nodiscard]] void* at(const keel_buffer& tensor, int64_t first = 0) const {
    return as_memory(address_of(tensor) + first * element_);
  }

  // NCCL cannot receive into what it is sending.
  [[nodiscard]] keel_buffer copy_of(Stream& stream, const keel_buffer& source) const {
    const std::shared_ptr<void> spare = stream.device().memory().lend(transfer_.source.bytes());
    stream.keep(spare);
    stream.copy_within({spare.get(), 0}, transfer_.source.layout, source, transfer_.source.layout);
    return {spare.get(), 0};
  }

  void issue(Stream& stream, ncclComm_t comm, keel_buffer x, const keel_buffer& y) const {
    const Collective& call = transfer_.call;
    const ncclDataType_t type = kTypes[call.dtype];
    const ncclRedOp_t op = kOperations[call.reduction];
    CUstream native = stream.native();
    if (call.part_counts.empty() && call.count == 0) return;
    if (call.pattern == KEEL_PATTERN_BROADCAST) {
      return nccl().ncclBroadcast(at(x), at(y), call.count, type, call.root, comm, native);
    }
    if (call.pattern == KEEL_PATTERN_ALL_GATHER)
      return nccl().ncclAllGather(at(x), at(y), call.count, type, comm, native);
    if (call.pattern == KEEL_PATTERN_ALL_REDUCE) {
      return nccl().ncclAllReduce(at(x), at(y), call.count, type, op, comm, native);
    }
    const bool reduces = call.pattern == KEEL_PATTERN_REDUCE_SCATTER;
    if (reduces && call.part_counts.empty()) {
      return nccl().ncclReduceScatter(at(x), at(y), call.count, type, op, comm, native);
    }
    if (call.part_counts.empty() && at(x) == at(y)) x = copy_of(stream, x);
    together([&] {
      for (int32_t rank = 0; rank < transfer_.group.ranks; ++rank) {
        const auto [first, count] = sent_[rank];
        if (reduces) {
          if (count > 0) nccl().ncclReduce(at(x, first), at(y), count, type, op, rank, comm, native);
          continue;
        }
        if (count > 0) nccl().ncclSend(at(x, first), count, type, rank, comm, native);
        const gpu::Transfer::Run coming = received_[rank];
        if (coming.count > 0) nccl().ncclRecv(at(y, coming.first), coming.count, type, rank, comm, native);
      }
    });
  }

  gpu::Transfer transfer_;
  Runs sent_;
  Runs received_;
  int64_t element_;
  Agreement agreement_;
};

// A barrier moves nothing, so it stays on the host.
size_t match_collective(const gpu::Wiring& wiring, size_t first) {
  const auto matches = [&](const gpu::Maker& maker) { return maker.name != "barrier" && wiring.is(first, maker.name); };
  return std::ranges::any_of(gpu::collective_makers(), matches) ? 1 : 0;
}

bool plan_through_nccl(gpu::Steps& steps, std::span<const gpu::Node> nodes) {
  gpu::plan_collective(steps, nodes[0],
                       [](gpu::Steps& into, const gpu::Transfer& transfer) { into.host(NcclStep(transfer)); });
  return true;
}

constexpr gpu::Shortcut kGroupShortcuts[] = {{match_collective, plan_through_nccl}};

}  // namespace

std::span<const gpu::Shortcut> group_shortcuts() { return kGroupShortcuts; }

}  // namespace keel::cuda
