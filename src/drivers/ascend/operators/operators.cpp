// Programs as recipes of aclnn calls. A node that depends on no values is written once, by its plan. One that does is
// written in each command, when the work before it has ended and its indices and lengths have been read and checked.
#include "operators.h"

#include <atomic>
#include <cstring>
#include <list>
#include <optional>
#include <set>
#include <tuple>

#include "base/error.h"
#include "drivers/ascend/collectives.h"
#include "drivers/ascend/library.h"
#include "drivers/ascend/operators/node.h"
#include "drivers/ascend/runtime.h"
#include "drivers/ascend/stream.h"

namespace keel::ascend {
namespace {

#include "drivers/ascend/operators/issuing.inc"

// What is in the stream cannot be called back, so a launch ends once it has put in this much.
constexpr int kLaunchSteps = 32;
constexpr int64_t kLaunchBytes = 256 << 20;
// How long a launch waits for the values that a node depends on, before it yields.
constexpr int64_t kPatienceNs = 1'000'000;

struct Steps {
  std::vector<nn::Step> list;
  int64_t temporary_bytes = 0;
};

struct Reading {
  nn::Operand operand;
  std::vector<std::byte> elements;
};

// A queue runs one command at a time, so this also holds what the command under way needs from launch to launch.
struct QueueState {
  GrowingMemory workspace;
  GrowingMemory overflow;  // For a node that needs more temporaries than its plan foresaw.
  Steps written;
  std::list<Reading> readings;
};

struct StreamIsBusy {};

int64_t bytes_touched(const nn::Step& step) {
  int64_t bytes = 0;
  for (const nn::Argument& argument : step.arguments) {
    if (const auto* const operand = std::get_if<nn::Operand>(&argument)) bytes += dense_bytes(operand->layout.type);
  }
  return bytes;
}

std::vector<std::byte> download(Device& device, const std::byte* first, const Layout& layout) {
  const Extent reach = extent(layout);
  const auto bytes = static_cast<size_t>(reach.high - reach.low);
  const std::byte* source = first + reach.low;
  std::shared_ptr<std::byte> near;
  if (device.is_distant(source)) {
    near = device.memory().lend(reach.high - reach.low);
    // Such memory takes only asynchronous copies. A lane of its own keeps this one from waiting for the queue's work.
    Stream aside(device);
    acl().aclrtMemcpyAsync(near.get(), bytes, source, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, aside.native());
    (void)aside.settle(-1);
    source = near.get();
  }
  std::vector<std::byte> all(bytes);
  acl().aclrtMemcpy(all.data(), bytes, source, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
  std::vector<std::byte> elements(dense_bytes(layout.type));
  copy_strided(elements.data(), dense_layout(layout.type), all.data() - reach.low, layout);
  return elements;
}

void upload(Stream& stream, std::byte* target, std::span<const std::byte> bytes) {
  const std::shared_ptr<std::byte> pinned = stream.device().pinned_memory().lend(std::ssize(bytes));
  std::memcpy(pinned.get(), bytes.data(), bytes.size());
  stream.keep(pinned);
  acl().aclrtMemcpyAsync(target, bytes.size(), pinned.get(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE, stream.native());
}

DenseTensor dense_tensor(const Addresses& addresses, const nn::Operand& operand) {
  return present(operand.layout.type) ? DenseTensor{addresses.of(operand), operand.layout.type} : DenseTensor{};
}

class AclnnPlan final : public Plan {
 public:
  AclnnPlan(std::span<const keel_program_node> nodes, const keel_driver_group* group, std::vector<nn::Operand> values)
      : nodes_(nodes), group_(group), values_(std::move(values)) {
    for (const keel_program_node& node : nodes) {
      bool depends_on_values = false;
      Steps steps = write(node, nullptr, depends_on_values);
      scratch_bytes_ = std::max(scratch_bytes_, steps.temporary_bytes);
      fixed_.push_back(depends_on_values ? std::nullopt : std::optional(std::move(steps)));
      for (const int32_t output : std::span(node.outputs, node.output_count)) {
        if (output >= 0 && values_[output].buffer != nn::kConstant) written_buffers_.insert(values_[output].buffer);
      }
    }
  }

  [[nodiscard]] int64_t scratch_bytes() const override { return scratch_bytes_; }

  // The cursor has the node in its high half, and the step in its low half.
  int32_t launch(Stream& stream, const keel_launch_args& args) const override {
    if (!stream.operator_state) stream.operator_state = std::make_shared<QueueState>();
    QueueState& state = *static_cast<QueueState*>(stream.operator_state.get());
    uint64_t& cursor = *args.cursor;
    if (cursor == 0) state.readings.clear();
    Addresses addresses{{args.buffers, args.buffer_count}};
    int issued = 0;
    int64_t bytes = 0;

    for (size_t node = cursor >> 32; node < nodes_.size(); cursor = ++node << 32) {
      const auto at = [&] { return static_cast<uint32_t>(cursor); };
      if (!fixed_[node] && at() == 0 && !write_from_values(nodes_[node], stream, addresses, state)) {
        return KEEL_LAUNCH_YIELDED;
      }
      const Steps& steps = fixed_[node] ? *fixed_[node] : state.written;
      addresses.temporaries = steps.temporary_bytes <= scratch_bytes_
                                  ? address_of(args.scratch)
                                  : state.overflow.reserve(stream, steps.temporary_bytes);
      for (; at() < steps.list.size(); ++cursor, ++issued) {
        if (issued >= kLaunchSteps || bytes >= kLaunchBytes || (issued > 0 && must_yield(args)))
          return KEEL_LAUNCH_YIELDED;
        const nn::Step& step = steps.list[at()];
        const auto issue = [&]() -> int32_t {
          const auto operand = [&](size_t i) {
            return dense_tensor(addresses, std::get<nn::Operand>(step.arguments[i]));
          };
          if (step.kind == nn::Step::Kind::collective)
            return launch_collective(stream, args, *group_, collective_of(nodes_[node]), operand(0), operand(1));
          if (step.kind == nn::Step::Kind::upload) {
            upload(stream, operand(0).address, step.uploaded);
          } else {
            Issue(stream, addresses, state.workspace).run(step);
          }
          return KEEL_LAUNCH_DONE;
        };
        const int32_t progress = explain([&] { return nodes_[node].schema->name; }, issue);
        if (progress != KEEL_LAUNCH_DONE) return progress;
        bytes += bytes_touched(step);
      }
    }
    return KEEL_LAUNCH_DONE;
  }

 private:
  static bool must_yield(const keel_launch_args& args) {
    return __atomic_load_n(args.yield, __ATOMIC_RELAXED) != 0 ||
           (args.deadline_ns != INT64_MAX && services->now_ns() >= args.deadline_ns);
  }

  [[nodiscard]] Collective collective_of(const keel_program_node& node) const {
    const auto first_type = [&](const int32_t* ports, size_t count) {
      return count > 0 && ports[0] >= 0 ? values_[ports[0]].layout.type : Type{};
    };
    return Collective::of(node.schema->name, AttrView({node.attrs, node.schema->attr_count}),
                          first_type(node.inputs, node.input_count), first_type(node.outputs, node.output_count),
                          group_->ranks);
  }

  Steps write(const keel_program_node& description, const nn::Reader* reader, bool& depends_on_values) const {
    nn::Recipe recipe(aclnn().available);
    nn::Node node(recipe, description, values_, reader);
    explain([&] { return description.schema->name; }, [&] { nn::mapping_of(description).write(node); });
    depends_on_values = node.depends_on_values();
    const int64_t bytes = recipe.temporary_bytes();
    return {recipe.finish(), bytes};
  }

  // False if the values are not there yet. An input that no node writes is read once in a command.
  bool write_from_values(const keel_program_node& node, Stream& stream, const Addresses& addresses,
                         QueueState& state) const {
    std::erase_if(state.readings, [&](const Reading& old) { return written_buffers_.contains(old.operand.buffer); });
    const nn::Reader read = [&](const nn::Operand& operand) -> std::span<const std::byte> {
      for (const Reading& old : state.readings) {
        // An output may lie where an input did, so one address is not enough.
        if (old.operand.buffer == operand.buffer && addresses.of(old.operand) == addresses.of(operand) &&
            same_elements(old.operand.layout, operand.layout)) {
          return old.elements;
        }
      }
      // After one reading, all that came before the command has ended.
      const bool is_final = !state.readings.empty() && !written_buffers_.contains(operand.buffer);
      if (!is_final && !stream.settle(kPatienceNs)) throw StreamIsBusy();
      return state.readings.emplace_back(operand, download(stream.device(), addresses.of(operand), operand.layout))
          .elements;
    };
    try {
      bool depends_on_values = true;
      state.written = write(node, &read, depends_on_values);
      return true;
    } catch (const StreamIsBusy&) {
      return false;
    }
  }

  std::span<const keel_program_node> nodes_;
  const keel_driver_group* group_;
  std::vector<nn::Operand> values_;
  std::vector<std::optional<Steps>> fixed_;
  std::set<int64_t> written_buffers_;
  int64_t scratch_bytes_ = 0;
};

class AclnnProgram final : public Program {
 public:
  explicit AclnnProgram(const keel_prepare_args& args) : nodes_(args.nodes, args.node_count), group_(args.group) {
    for (const keel_program_value& value : std::span(args.values, args.value_count))
      constants_.push_back(value.constant);
  }

  [[nodiscard]] std::unique_ptr<Plan> plan(std::span<const keel_placement> placements) const override {
    std::vector<nn::Operand> values(placements.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const keel_placement& place = placements[i];
      const keel_buffer& constant = constants_[i];
      if (constant.memory) {
        const bool misaligned =
            reinterpret_cast<uintptr_t>(address_of(constant)) % dtype_size(place.layout.type.dtype) != 0;
        values[i] = {place.layout, nn::kConstant, constant.memory, constant.offset, misaligned};
      } else {
        values[i] = {place.layout, place.buffer, nullptr, place.offset, (place.flags & KEEL_PLACEMENT_MISALIGNED) != 0};
      }
    }
    return std::make_unique<AclnnPlan>(nodes_, group_, std::move(values));
  }

 private:
  std::span<const keel_program_node> nodes_;
  const keel_driver_group* group_;
  std::vector<keel_buffer> constants_;
};

// Keel's own copies are casts.
bool only_moves(const nn::Mapping& mapping, const keel_program_node& node) {
  const std::string_view name = mapping.name;
  if (name == "elementwise") return AttrView({node.attrs, node.schema->attr_count}).text("op") == "cast";
  return !*mapping.calls || name == "fill" || name == "gather";
}

// Has `keel info` name each operator that some use of needs a missing call.
void note_missing_calls() {
  const auto missing = [](const char* calls) {
    std::string names;
    for (size_t i = 0; i < aclnn().available.size(); ++i) {
      const std::string_view name = nn::kCallNames[i];
      if (!aclnn().available[i] && has_word(calls, name.substr(std::strlen("aclnn")))) append_item(names, name);
    }
    return names;
  };
  if (const std::string names = missing(nn::kLayoutCalls); !names.empty()) {
    lose_feature("operator_conversions", format("this CANN lacks {}", names));
  }
  for (const nn::Mapping& mapping : nn::mappings()) {
    if (const std::string names = missing(mapping.calls); !names.empty()) {
      lose_feature(mapping.name, format("the uses that need {}, which this CANN lacks", names));
    }
  }
}

}  // namespace

void load_operators() {
  Aclnn& libraries = aclnn();
  libraries.descriptors.load();
  libraries.opapi.load();
  const Opapi& opapi = libraries.opapi;
#define KEEL_ACLNN_FIND(X, Name, ...)                        \
  libraries.available[static_cast<size_t>(nn::Call::Name)] = \
      opapi.aclnn##Name && opapi.aclnn##Name##GetWorkspaceSize && can_describe(opapi.aclnn##Name##GetWorkspaceSize);
  CANN_ACLNN_OPERATORS(KEEL_ACLNN_FIND, )
#undef KEEL_ACLNN_FIND
  if (libraries.descriptors.loaded() && opapi.loaded()) note_missing_calls();
}

void check_supported(const Device& device, const keel_program_node& node) {
  if (is_collective(node)) return check_collective(node);
  if (std::string_view(node.schema->name) == "linear_parallel") check_collective(node);
  require_feature("operators");
  const nn::Mapping& mapping = nn::mapping_of(node);
  if (device.is_early_chip() && !only_moves(mapping, node)) {
    fail(KEEL_UNSUPPORTED, "the {} has no infinity or NaN, so Keel only moves data on it: use an Atlas A2 or later",
         device.soc());
  }
}

std::unique_ptr<Program> prepare_program(Device& /*device*/, const keel_prepare_args& args) {
  return std::make_unique<AclnnProgram>(args);
}

}  // namespace keel::ascend
