#include <keel/group.h>

#include <numeric>

#include "ops/schemas/axes.h"
#include "ops/schemas/schemas.h"

namespace keel::schemas {
namespace {

constexpr DtypeSet kNumbers = kAnyType & ~kBool;
constexpr spec::Range kCounts{0, static_cast<double>(KEEL_MAX_TENSOR_BYTES)};
constexpr keel_attr_spec kOp = spec::text(
    "op", "sum", "sum prod min max",
    "Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep NaN.");
constexpr keel_attr_spec kAxis = spec::integer("axis", 0, kAnyAxis, "A negative one counts from the end.");

constexpr keel_port kAnyInput[] = {Port{"x", kAnyType, "...", "This rank's."}};
constexpr keel_port kNumbersInput[] = {Port{"x", kNumbers, "...", "This rank's."}};

// The size of `y` along the axis that an attribute names.
int64_t& size_along(Signature& s, std::string_view attr) {
  Type& y = s.out("y");
  return y.shape[explain([&] { return format("'{}'", attr); },
                         [&] { return resolve_axis(s.attrs().integer(attr), y.rank); })];
}

std::span<const int64_t> per_rank(const Signature& s, std::string_view attr) {
  const std::span<const int64_t> values = s.attrs().ints(attr);
  if (!values.empty() && (values.size() > KEEL_MAX_GROUP_SIZE || !sizes_agree(std::ssize(values), s.ranks().count))) {
    refuse("'{}': expected one for each of the group's ranks, got {}", attr, values.size());
  }
  return values;
}

int64_t own_of(const Signature& s, std::span<const int64_t> values) {
  return s.ranks().own < 0 ? kOpenSize : values[s.ranks().own];
}

int64_t sum_of(std::span<const int64_t> values) { return std::reduce(values.begin(), values.end()); }

namespace all_reduce {

constexpr const char* kDoc = R"(Combines every rank's tensor, element by element.

Every rank gets the same bits. Like every collective, it requires `group`.)";
constexpr keel_port kOutputs[] = {Port{"y", kNumbers, "...", "The result.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {kOp};

}  // namespace all_reduce

namespace all_gather {

constexpr const char* kDoc = R"(Joins every rank's tensor along an axis, in rank order.

The tensors have one shape; for unequal ones, use `all_to_all`. On the host, `x` may be this rank's slice of `y`.)";
constexpr keel_port kOutputs[] = {
    Port{"y", kAnyType, "*", "Like `x`, with `axis` longer by the number of ranks.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {kAxis};

void rule(Signature& s) {
  s.out("y") = s.in("x");
  int64_t& size = size_along(s, "axis");
  size = times_ranks(s, size);
}

}  // namespace all_gather

namespace all_to_all {

constexpr const char* kDoc = R"(Cuts a tensor into one part for each rank, and joins the parts that come from each.

Without `send_counts` the parts are equal, so the number of ranks must divide `split_axis`.)";
constexpr keel_port kOutputs[] = {Port{"y", kAnyType, "*", "The parts for this rank, in rank order.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {
    spec::integer("split_axis", 0, kAnyAxis, "Along which `x` is cut."),
    spec::integer("concat_axis", 0, kAnyAxis, "Along which the parts are joined."),
    spec::ints("send_counts", kCounts, "Each rank's part, as its size along `split_axis`. They add up to that axis."),
    spec::ints("recv_counts", kCounts,
               "The part from each rank, as its size along `concat_axis`. If empty, each is like this rank's own."),
};

void rule(Signature& s) {
  const std::span<const int64_t> sent = per_rank(s, "send_counts");
  const std::span<const int64_t> received = per_rank(s, "recv_counts");
  s.out("y") = s.in("x");
  int64_t& split = size_along(s, "split_axis");
  if (!sent.empty() && !sizes_agree(sum_of(sent), split)) {
    refuse("'send_counts': expected a sum of {}, the size of 'split_axis', got {}", split, sum_of(sent));
  }
  split = sent.empty() ? share_of_ranks(s, "x", split) : own_of(s, sent);
  int64_t& joined = size_along(s, "concat_axis");
  if (!received.empty() && !sizes_agree(own_of(s, received), joined)) {
    refuse("'recv_counts': expected {} for the part that this rank keeps, got {}", joined, own_of(s, received));
  }
  joined = received.empty() ? times_ranks(s, joined) : sum_of(received);
}

}  // namespace all_to_all

namespace broadcast {

constexpr const char* kDoc = "Gives every rank the root's tensor.";
constexpr keel_port kInputs[] = {Port{"x", kAnyType, "...", "Only the root's elements are read."}};
constexpr keel_port kOutputs[] = {Port{"y", kAnyType, "...", "The root's `x`.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {spec::integer("root", 0, {0, KEEL_MAX_GROUP_SIZE - 1}, "The rank that sends.")};

void rule(Signature& s) {
  if (const int64_t root = s.attrs().integer("root"); s.ranks().count >= 0 && root >= s.ranks().count) {
    refuse("'root': expected one of the {} ranks, got {}", s.ranks().count, root);
  }
}

}  // namespace broadcast

namespace reduce_scatter {

constexpr const char* kDoc = R"(Gives each rank its equal part of what `all_reduce` would give.

The number of ranks must divide the axis; otherwise use `reduce_scatter_v`. On the host, `y` may be this rank's slice of
`x`.)";
constexpr keel_port kOutputs[] = {
    Port{"y", kNumbers, "*", "Like `x`, with `axis` shorter by the number of ranks.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {kOp, kAxis};

void rule(Signature& s) {
  s.out("y") = s.in("x");
  int64_t& size = size_along(s, "axis");
  size = share_of_ranks(s, "x", size);
}

}  // namespace reduce_scatter

namespace reduce_scatter_v {

constexpr const char* kDoc = R"(Gives each rank some rows of what `all_reduce` would give.

Every rank gives the same counts and offsets. A count may be 0, and parts may overlap or leave rows out. On the host, `y`
may be a slice of `x`.)";
constexpr keel_port kInputs[] = {Port{"x", kNumbers, "? ...", "This rank's."}};
constexpr keel_port kOutputs[] = {Port{"y", kNumbers, "? ...", "This rank's count of rows.", 0, "x", "x"}};
constexpr keel_attr_spec kAttrs[] = {
    spec::required(spec::ints("counts", kCounts, "How many rows each rank gets.")),
    spec::ints("offsets", kCounts, "Each rank's first row. If empty, the parts lie end to end."),
    kOp,
};

void rule(Signature& s) {
  const std::span<const int64_t> counts = per_rank(s, "counts");
  const std::span<const int64_t> offsets = per_rank(s, "offsets");
  if (counts.empty() || (!offsets.empty() && offsets.size() != counts.size())) {
    refuse("'counts': expected one for each of the group's ranks, got {}", counts.size());
  }
  const int64_t rows = s.in("x").shape[0];
  for (int64_t rank = 0, end = 0; rank < std::ssize(counts); ++rank) {
    end = (offsets.empty() ? end : offsets[rank]) + counts[rank];
    if (rows >= 0 && end > rows) {
      refuse("'counts'{}: rank {} would get rows up to {}, and 'x' has {}", offsets.empty() ? "" : " and 'offsets'",
             rank, end, rows);
    }
  }
  s.out("y").shape[0] = own_of(s, counts);
}

}  // namespace reduce_scatter_v

constexpr Operator collective(const keel_schema& schema, void (*rule)(Signature&) = nullptr) {
  return {as_collective(schema), rule};
}

constexpr Operator kCollectives[] = {
    collective(make_schema("all_gather", all_gather::kDoc, kAnyInput, all_gather::kOutputs, all_gather::kAttrs),
               all_gather::rule),
    collective(make_schema("all_reduce", all_reduce::kDoc, kNumbersInput, all_reduce::kOutputs, all_reduce::kAttrs)),
    collective(make_schema("all_to_all", all_to_all::kDoc, kAnyInput, all_to_all::kOutputs, all_to_all::kAttrs),
               all_to_all::rule),
    collective(make_schema("barrier", "Ends once every rank has come to it.", {}, {}, {})),
    collective(make_schema("broadcast", broadcast::kDoc, broadcast::kInputs, broadcast::kOutputs, broadcast::kAttrs),
               broadcast::rule),
    collective(make_schema("reduce_scatter", reduce_scatter::kDoc, kNumbersInput, reduce_scatter::kOutputs,
                           reduce_scatter::kAttrs),
               reduce_scatter::rule),
    collective(make_schema("reduce_scatter_v", reduce_scatter_v::kDoc, reduce_scatter_v::kInputs,
                           reduce_scatter_v::kOutputs, reduce_scatter_v::kAttrs),
               reduce_scatter_v::rule),
};

}  // namespace

Family collectives_family() { return kCollectives; }

}  // namespace keel::schemas
