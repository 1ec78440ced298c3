#include "collectives.h"

#include <algorithm>
#include <numeric>

#include "base/attrs.h"
#include "base/layout.h"
#include "communicator.h"
#include "stream.h"

namespace keel::ascend {
namespace {

constexpr const char* kCollectives =
    "all_gather all_reduce all_to_all barrier broadcast reduce_scatter reduce_scatter_v";
// How long a barrier's launch waits for the work before it.
constexpr int64_t kBarrierWaitNs = 1'000'000;

using Counts = std::vector<uint64_t>;

Counts end_to_end(const Counts& counts) {
  Counts offsets(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), uint64_t{0});
  return offsets;
}

// Sizes along the first axis, as counts of elements that are `unit` long.
Counts of_rows(const Type& type, std::span<const int64_t> rows, int64_t unit) {
  Counts counts;
  for (const int64_t size : rows) counts.push_back(size * product(dims(type).subspan(1)) * unit);
  return counts;
}

std::optional<HcclDataType> reduced_type(keel_dtype dtype) {
  static constexpr std::pair<keel_dtype, HcclDataType> kTypes[] = {
      {KEEL_F32, HCCL_DATA_TYPE_FP32}, {KEEL_F16, HCCL_DATA_TYPE_FP16},  {KEEL_BF16, HCCL_DATA_TYPE_BFP16},
      {KEEL_I8, HCCL_DATA_TYPE_INT8},  {KEEL_I32, HCCL_DATA_TYPE_INT32}, {KEEL_I64, HCCL_DATA_TYPE_INT64}};
  for (const auto& [own, theirs] : kTypes) {
    if (own == dtype) return theirs;
  }
  return std::nullopt;
}

// With no ", ", which divides a description.
std::string shape_text(const Type& type) {
  std::string sizes;
  for (const int64_t size : dims(type)) append_item(sizes, size < 0 ? "?" : format("{}", size), "x");
  return sizes;
}

// One collective: what its ranks must agree on, and how it goes into a stream. What is only moved travels as bytes.
class Collective {
 public:
  Collective(Stream& stream, const keel_driver_group& group, const keel_program_node& node, const DenseTensor& x,
             const DenseTensor& y)
      : stream_(stream), group_(group), attrs_({node.attrs, node.schema->attr_count}), x_(x), y_(y) {
    const std::string_view name = attrs_.find("mode") ? attrs_.text("mode") : node.schema->name;
    description = format("{}, type={}", node.schema->name, dtype_name(y.type.dtype));
    if (attrs_.find("mode")) note("mode", name);
    if (name == "all_reduce") plan_all_reduce();
    if (name == "all_gather") plan_all_gather();
    if (name == "all_to_all") plan_all_to_all();
    if (name == "broadcast") plan_broadcast();
    if (name == "reduce_scatter") plan_reduce_scatter();
    if (name == "reduce_scatter_v") plan_reduce_scatter_v();
  }

  std::string description;
  std::optional<uint64_t> balance;
  std::function<void(HcclComm)> issue;  // None if no rank has anything to send.

 private:
  template <class Value>
  void note(std::string_view name, const Value& value) {
    append_item(description, format("{}={}", name, value));
  }
  int32_t note_axis(std::string_view name) {
    const int32_t axis = attrs_.find(name) ? resolve_axis(attrs_.integer(name), x_.type.rank) : 0;
    note(name, axis);
    return axis;
  }

  void choose_reduction() {
    const std::string_view op = attrs_.find("op") ? attrs_.text("op") : "sum";
    const std::optional<HcclDataType> type = reduced_type(x_.type.dtype);
    if (!type || (op == "prod" && x_.type.dtype == KEEL_BF16)) {
      fail(KEEL_UNSUPPORTED, "HCCL has no '{}' of {}", op, dtype_name(x_.type.dtype));
    }
    type_ = *type;
    if (op == "prod") op_ = HCCL_REDUCE_PROD;
    if (op == "min") op_ = HCCL_REDUCE_MIN;
    if (op == "max") op_ = HCCL_REDUCE_MAX;
    note("op", op);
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
    const int64_t count = element_count(x_.type);
    choose_reduction();
    note("count", count);
    plan(hccl().HcclAllReduce, count > 0, [this, count](HcclComm comm) {
      std::byte* const from = x_.address == y_.address ? x_.address : source();
      hccl().HcclAllReduce(from, y_.address, count, type_, op_, comm, stream_.native());
    });
  }

  void plan_broadcast() {
    const int64_t root = attrs_.integer("root");
    const int64_t bytes = dense_bytes(y_.type);
    note("root", root);
    note("count", element_count(y_.type));
    plan(hccl().HcclBroadcast, bytes > 0, [this, root, bytes](HcclComm comm) {
      if (root == group_.rank && x_.address != y_.address) copy(y_.address, source(), bytes);
      hccl().HcclBroadcast(y_.address, bytes, HCCL_DATA_TYPE_INT8, root, comm, stream_.native());
    });
  }

  void plan_all_gather() {
    note("shape", shape_text(x_.type));
    note_axis("axis");
    plan(hccl().HcclAllGather, dense_bytes(x_.type) > 0, [this](HcclComm comm) {
      hccl().HcclAllGather(source(), y_.address, dense_bytes(x_.type), HCCL_DATA_TYPE_INT8, comm, stream_.native());
    });
  }

  void plan_reduce_scatter() {
    choose_reduction();
    note("shape", shape_text(x_.type));
    note_axis("axis");
    plan(hccl().HcclReduceScatter, element_count(y_.type) > 0, [this](HcclComm comm) {
      hccl().HcclReduceScatter(source(), y_.address, element_count(y_.type), type_, op_, comm, stream_.native());
    });
  }

  // HCCL's own call is for some chips, types and operations, and is not known to take parts that overlap.
  void plan_reduce_scatter_v() {
    choose_reduction();
    note("shape", shape_text(x_.type));
    const Counts counts = of_rows(x_.type, attrs_.ints("counts"), 1);
    const Counts offsets =
        attrs_.ints("offsets").empty() ? end_to_end(counts) : of_rows(x_.type, attrs_.ints("offsets"), 1);
    for (int32_t rank = 0; rank < group_.ranks; ++rank) {
      note(format("part {}", rank), format("{} from {}", counts[rank], offsets[rank]));
    }
    const bool has_work = std::ranges::max(counts) > 0;
    const bool direct = hccl().HcclReduceScatterV && stream_.device().soc().starts_with("Ascend910B") &&
                        op_ != HCCL_REDUCE_PROD && type_ != HCCL_DATA_TYPE_INT64 && offsets == end_to_end(counts);
    note("call", direct ? "HcclReduceScatterV" : "HcclAllReduce");
    if (direct) {
      return plan(hccl().HcclReduceScatterV, has_work, [this, counts, offsets](HcclComm comm) {
        hccl().HcclReduceScatterV(source(), counts.data(), offsets.data(), target(), counts[group_.rank], type_, op_,
                                  comm, stream_.native());
      });
    }
    plan(hccl().HcclAllReduce, has_work, [this, first = offsets[group_.rank]](HcclComm comm) {
      std::byte* const whole = stream_.borrow(stream_.device().memory(), dense_bytes(x_.type));
      hccl().HcclAllReduce(x_.address, whole, element_count(x_.type), type_, op_, comm, stream_.native());
      copy(y_.address, whole + first * dtype_size(x_.type.dtype), dense_bytes(y_.type));
    });
  }

  void plan_all_to_all() {
    const int32_t cut = note_axis("split_axis");
    const int32_t joined = note_axis("concat_axis");
    if (attrs_.ints("send_counts").empty() && attrs_.ints("recv_counts").empty()) {
      const int64_t bytes = dense_bytes(x_.type) / group_.ranks;
      note("shape", shape_text(x_.type));
      return plan(hccl().HcclAlltoAll, bytes > 0, [this, bytes](HcclComm comm) {
        hccl().HcclAlltoAll(source(), bytes, HCCL_DATA_TYPE_INT8, y_.address, bytes, HCCL_DATA_TYPE_INT8, comm,
                            stream_.native());
      });
    }
    const auto parts = [&](const Type& type, std::string_view attr) {
      if (attrs_.ints(attr).empty()) return Counts(group_.ranks, dense_bytes(type) / group_.ranks);
      return of_rows(type, attrs_.ints(attr), dtype_size(type.dtype));
    };
    const Counts sent = parts(x_.type, "send_counts");
    const Counts received = parts(y_.type, "recv_counts");
    Type agreed = x_.type;
    agreed.shape[0] = agreed.shape[joined == cut ? 0 : joined + (joined < cut ? 1 : 0)] = -1;
    note("shape", shape_text(agreed));
    // Where the two axes differ, a part's size does not give its shape.
    const auto rows_for = [&](int32_t rank) -> int64_t {
      if (joined == cut) return 0;
      return attrs_.ints("send_counts").empty() ? x_.type.shape[0] / group_.ranks : attrs_.ints("send_counts")[rank];
    };
    uint64_t sum = 0;
    for (int32_t rank = 0; rank < group_.ranks; ++rank) {
      sum += fingerprint(group_.rank, rank, sent[rank], rows_for(rank)) -
             fingerprint(rank, group_.rank, received[rank], rows_for(group_.rank));
    }
    balance = sum;
    plan(hccl().HcclAlltoAllV, true, [this, sent, received](HcclComm comm) {
      hccl().HcclAlltoAllV(source(), sent.data(), end_to_end(sent).data(), HCCL_DATA_TYPE_INT8, target(),
                           received.data(), end_to_end(received).data(), HCCL_DATA_TYPE_INT8, comm, stream_.native());
    });
  }

  Stream& stream_;
  const keel_driver_group& group_;
  AttrView attrs_;
  DenseTensor x_;
  DenseTensor y_;
  HcclDataType type_ = HCCL_DATA_TYPE_INT8;
  HcclReduceOp op_ = HCCL_REDUCE_SUM;
};

bool is_barrier(const keel_program_node& node) { return std::string_view(node.schema->name) == "barrier"; }

}  // namespace

void load_collectives() { hccl().load(); }

bool is_collective(const keel_program_node& node) { return !node.custom && has_word(kCollectives, node.schema->name); }

void check_collective(const keel_program_node& node) {
  if (!is_barrier(node)) require_feature("collectives");
}

int32_t launch_collective(Stream& stream, const keel_launch_args& args, const keel_driver_group& group,
                          const keel_program_node& node, const DenseTensor& x, const DenseTensor& y) {
  Communicator& communicator = Communicator::of(stream.device(), group);
  if (is_barrier(node))
    return stream.settle(kBarrierWaitNs) ? communicator.meeting().agree(args, "barrier") : KEEL_LAUNCH_YIELDED;
  const Collective collective(stream, group, node, x, y);
  int32_t progress = communicator.connect(args);
  if (progress == KEEL_LAUNCH_DONE)
    progress = communicator.meeting().agree(args, collective.description, collective.balance);
  if (progress != KEEL_LAUNCH_DONE || !collective.issue) return progress;
  stream.watch([&communicator] { communicator.check(); });
  collective.issue(communicator.native());
  return KEEL_LAUNCH_DONE;
}

}  // namespace keel::ascend
