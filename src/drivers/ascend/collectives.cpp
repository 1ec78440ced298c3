#include "collectives.h"

#include <algorithm>

#include "base/layout.h"
#include "communicator.h"
#include "stream.h"

namespace keel::ascend {
namespace {

constexpr const char* kCollectives =
    "all_gather all_reduce all_to_all barrier broadcast reduce_scatter reduce_scatter_v";
// How long a barrier's launch waits for the work before it.
constexpr int64_t kBarrierWaitNs = 1'000'000;

// By KEEL_REDUCE_ value.
constexpr HcclReduceOp kReductions[] = {HCCL_REDUCE_SUM, HCCL_REDUCE_PROD, HCCL_REDUCE_MIN, HCCL_REDUCE_MAX};

std::optional<HcclDataType> reduced_type(keel_dtype dtype) {
  static constexpr std::pair<keel_dtype, HcclDataType> kTypes[] = {
      {KEEL_F32, HCCL_DATA_TYPE_FP32}, {KEEL_F16, HCCL_DATA_TYPE_FP16},  {KEEL_BF16, HCCL_DATA_TYPE_BFP16},
      {KEEL_I8, HCCL_DATA_TYPE_INT8},  {KEEL_I32, HCCL_DATA_TYPE_INT32}, {KEEL_I64, HCCL_DATA_TYPE_INT64}};
  for (const auto& [own, theirs] : kTypes) {
    if (own == dtype) return theirs;
  }
  return std::nullopt;
}

// How one collective goes into a stream. What is only moved travels as bytes.
class HcclCall {
 public:
  HcclCall(Stream& stream, const keel_driver_group& group, const Collective& call, const DenseTensor& x,
           const DenseTensor& y)
      : agreement(Agreement::on(call, group)), stream_(stream), group_(group), call_(call), x_(x), y_(y) {
    const bool has_parts = !call.part_counts.empty();
    if (call.pattern == KEEL_PATTERN_ALL_REDUCE) plan_all_reduce();
    if (call.pattern == KEEL_PATTERN_ALL_GATHER) plan_all_gather();
    if (call.pattern == KEEL_PATTERN_BROADCAST) plan_broadcast();
    if (call.pattern == KEEL_PATTERN_ALL_TO_ALL) has_parts ? plan_all_to_all_v() : plan_all_to_all();
    if (call.pattern == KEEL_PATTERN_REDUCE_SCATTER) has_parts ? plan_reduce_scatter_v() : plan_reduce_scatter();
  }

  Agreement agreement;
  std::function<void(HcclComm)> issue;  // None if no rank has anything to send.

 private:
  [[nodiscard]] bool is_310p() const { return stream_.device().soc().starts_with("Ascend310P"); }

  void choose_reduction() {
    const std::optional<HcclDataType> type = reduced_type(call_.dtype);
    op_ = kReductions[call_.reduction];
    if (!type) fail(KEEL_UNSUPPORTED, "HCCL has no reduction of {}", dtype_name(call_.dtype));
    if (op_ == HCCL_REDUCE_PROD && call_.dtype == KEEL_BF16) fail(KEEL_UNSUPPORTED, "HCCL has no 'prod' of bf16");
    if ((call_.dtype == KEEL_BF16 && stream_.device().is_early_chip()) || (call_.dtype == KEEL_I64 && is_310p())) {
      fail(KEEL_UNSUPPORTED, "HCCL has no reduction of {} on the {}", dtype_name(call_.dtype), stream_.device().soc());
    }
    type_ = *type;
  }

  [[nodiscard]] std::vector<int64_t> in_bytes(std::vector<int64_t> counts) const {
    for (int64_t& count : counts) count *= dtype_size(call_.dtype);
    return counts;
  }

  void plan(const Symbol& call, bool has_work, std::function<void(HcclComm)> work) {
    call.require();
    if (has_work) issue = std::move(work);
  }

  void copy(std::byte* target, const std::byte* source, int64_t bytes) {
    if (bytes > 0) acl().aclrtMemcpyAsync(target, bytes, source, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, stream_.native());
  }

  // HCCL takes no null buffer, even an empty one, and promises nothing of two that overlap.
  std::byte* source() {
    const int64_t bytes = dense_bytes(x_.type);
    const bool apart = x_.address + bytes <= y_.address || y_.address + dense_bytes(y_.type) <= x_.address;
    if (apart && bytes > 0) return x_.address;
    std::byte* const spare = stream_.borrow(stream_.device().memory(), bytes);
    copy(spare, x_.address, bytes);
    return spare;
  }
  std::byte* target() { return dense_bytes(y_.type) > 0 ? y_.address : stream_.borrow(stream_.device().memory(), 1); }

  void plan_all_reduce() {
    choose_reduction();
    plan(hccl().HcclAllReduce, call_.count > 0, [this](HcclComm comm) {
      std::byte* const from = x_.address == y_.address ? x_.address : source();
      hccl().HcclAllReduce(from, y_.address, call_.count, type_, op_, comm, stream_.native());
    });
  }

  void plan_broadcast() {
    if (is_310p()) fail(KEEL_UNSUPPORTED, "HCCL has no broadcast on the {}", stream_.device().soc());
    const int64_t bytes = dense_bytes(y_.type);
    plan(hccl().HcclBroadcast, bytes > 0, [this, bytes](HcclComm comm) {
      if (call_.root == group_.rank && x_.address != y_.address) copy(y_.address, source(), bytes);
      hccl().HcclBroadcast(y_.address, bytes, HCCL_DATA_TYPE_INT8, call_.root, comm, stream_.native());
    });
  }

  void plan_all_gather() {
    plan(hccl().HcclAllGather, call_.count > 0, [this](HcclComm comm) {
      hccl().HcclAllGather(source(), y_.address, dense_bytes(x_.type), HCCL_DATA_TYPE_INT8, comm, stream_.native());
    });
  }

  void plan_reduce_scatter() {
    choose_reduction();
    plan(hccl().HcclReduceScatter, call_.count > 0, [this](HcclComm comm) {
      hccl().HcclReduceScatter(source(), y_.address, call_.count, type_, op_, comm, stream_.native());
    });
  }

  // HCCL's own call is for some chips, types and operations, and is not known to take parts that overlap.
  void plan_reduce_scatter_v() {
    choose_reduction();
    const bool has_work = std::ranges::max(call_.part_counts) > 0;
    const bool is_a2 = stream_.device().soc().starts_with("Ascend910B") && !stream_.device().is_early_chip();
    const bool direct = hccl().HcclReduceScatterV && is_a2 && op_ != HCCL_REDUCE_PROD &&
                        type_ != HCCL_DATA_TYPE_INT64 && call_.part_offsets == end_to_end(call_.part_counts);
    append_item(agreement.description, direct ? "call=HcclReduceScatterV" : "call=HcclAllReduce");
    if (direct) {
      return plan(hccl().HcclReduceScatterV, has_work, [this](HcclComm comm) {
        hccl().HcclReduceScatterV(source(), call_.part_counts.data(), call_.part_offsets.data(), target(), call_.count,
                                  type_, op_, comm, stream_.native());
      });
    }
    plan(hccl().HcclAllReduce, has_work, [this](HcclComm comm) {
      std::byte* const whole = stream_.borrow(stream_.device().memory(), dense_bytes(x_.type));
      hccl().HcclAllReduce(x_.address, whole, element_count(x_.type), type_, op_, comm, stream_.native());
      copy(y_.address, whole + call_.part_offsets[group_.rank] * dtype_size(call_.dtype), dense_bytes(y_.type));
    });
  }

  void plan_all_to_all() {
    const int64_t bytes = call_.count * dtype_size(call_.dtype);
    plan(hccl().HcclAlltoAll, bytes > 0, [this, bytes](HcclComm comm) {
      hccl().HcclAlltoAll(source(), bytes, HCCL_DATA_TYPE_INT8, y_.address, bytes, HCCL_DATA_TYPE_INT8, comm,
                          stream_.native());
    });
  }

  void plan_all_to_all_v() {
    plan(hccl().HcclAlltoAllV, true, [this](HcclComm comm) {
      const std::vector<int64_t> sent = in_bytes(call_.part_counts);
      const std::vector<int64_t> received = in_bytes(call_.receive_counts);
      hccl().HcclAlltoAllV(source(), sent.data(), end_to_end(sent).data(), HCCL_DATA_TYPE_INT8, target(),
                           received.data(), end_to_end(received).data(), HCCL_DATA_TYPE_INT8, comm, stream_.native());
    });
  }

  Stream& stream_;
  const keel_driver_group& group_;
  const Collective& call_;
  DenseTensor x_;
  DenseTensor y_;
  HcclDataType type_ = HCCL_DATA_TYPE_INT8;
  HcclReduceOp op_ = HCCL_REDUCE_SUM;
};

}  // namespace

void load_collectives() { hccl().load(); }

bool is_collective(const keel_program_node& node) { return !node.custom && has_word(kCollectives, node.schema->name); }

void check_collective(const keel_program_node& node) {
  if (std::string_view(node.schema->name) != "barrier") require_feature("collectives");
}

int32_t launch_collective(Stream& stream, const keel_launch_args& args, const keel_driver_group& group,
                          const Collective& call, const DenseTensor& x, const DenseTensor& y) {
  auto& communicator = kept_by<Communicator>(group, stream.device());
  if (call.pattern == KEEL_PATTERN_BARRIER) {
    if (!stream.settle(kBarrierWaitNs)) return KEEL_LAUNCH_YIELDED;
    return communicator.meeting().agree(args, Agreement::on(call, group));
  }
  const HcclCall planned(stream, group, call, x, y);
  int32_t progress = communicator.connect(args);
  if (progress == KEEL_LAUNCH_DONE) progress = communicator.meeting().agree(args, planned.agreement);
  if (progress != KEEL_LAUNCH_DONE || !planned.issue) return progress;
  stream.watch([&communicator] { communicator.check(); });
  planned.issue(communicator.native());
  return KEEL_LAUNCH_DONE;
}

}  // namespace keel::ascend
