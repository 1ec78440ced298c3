#include "ops/plan.h"

#include <algorithm>

#include "base/block_pool.h"
#include "base/host_launch.h"
#include "base/log.h"
#include "base/small_array.h"
#include "ops/memory_plan.h"
#include "sched/tracing.h"

namespace keel {
namespace {

constinit BlockPool run_blocks;

void check_output(const keel_port& port, const Layout& given, const Type& expected) {
  if (!present(given.type)) {
    if (!(port.flags & KEEL_PORT_OPTIONAL)) refuse("'{}' is required among the outputs, and is absent", port.name);
  } else if (!same_type(given.type, expected)) {
    refuse("'{}': expected {}, got {}", port.name, describe(expected), describe(given.type));
  } else if (overlaps_itself(given)) {
    refuse("'{}': expected an output whose elements are distinct, got strides that make some overlap", port.name);
  }
}

// Gives the values that nodes compute for each other a place in the workspace, whose size it returns.
int64_t place_in_workspace(const Prepared& prepared, std::span<keel_placement> placements) {
  const Program& program = prepared.program();
  std::vector<Lifetime> lifetimes;
  std::vector<int32_t> lifetime_of(program.values.size(), kAbsent);
  for (size_t index = 0, step = 0; index < program.nodes.size(); ++index) {
    if (!prepared.fused(index)) ++step;
    const auto use = [&](int32_t value) {
      const int32_t life = value == kAbsent ? kAbsent : lifetime_of[program.values[value].root];
      if (life != kAbsent) lifetimes[life].last_step = step;
    };
    std::ranges::for_each(program.nodes[index].inputs, use);
    std::ranges::for_each(program.nodes[index].outputs, use);  // Those that it updates.
    for (const int32_t output : program.nodes[index].outputs) {
      if (output == kAbsent || program.values[output].origin != Value::Origin::computed) continue;
      if (placements[output].buffer != kNoBuffer || prepared.unused(output)) continue;
      lifetime_of[output] = static_cast<int32_t>(lifetimes.size());
      lifetimes.push_back({step, step, dense_bytes(placements[output].layout.type)});
    }
  }
  const int64_t bytes = plan_memory(lifetimes);
  for (size_t i = 0; i < placements.size(); ++i) {
    if (lifetime_of[i] == kAbsent) continue;
    placements[i].buffer = kWorkspaceBuffer;
    placements[i].offset = lifetimes[lifetime_of[i]].offset;
  }
  return bytes;
}

void place_views(const Program& program, std::span<keel_placement> placements) {
  for (size_t i = 0; i < placements.size(); ++i) {
    const Value& value = program.values[i];
    if (value.origin == Value::Origin::version) placements[i] = placements[value.source];
    if (value.origin != Value::Origin::view || !present(placements[i].layout.type)) continue;
    const keel_placement& source = placements[value.source];
    const View view = program.place_view(value, source.layout, placements[i].layout.type);
    placements[i] = {view.layout, source.buffer, source.offset + view.offset, source.flags};
  }
}

// A node that updates a value may read it too, but only as its schema allows.
void check_updates(const Program& program, const Node& node, std::span<const keel_placement> placements) {
  const keel_schema& schema = node.op->schema;
  for (size_t out = 0; out < node.outputs.size(); ++out) {
    const int32_t output = node.outputs[out];
    if (output == kAbsent || program.values[output].origin != Value::Origin::version) continue;
    const keel_placement& target = placements[output];
    const auto check = [&](int32_t value, const char* name, bool may_alias) {
      if (value == kAbsent || program.values[value].root != program.values[output].root) return;
      const keel_placement& other = placements[value];
      if (may_alias && other.offset == target.offset && same_elements(other.layout, target.layout)) return;
      if (overlap(target.layout, other.layout, other.offset - target.offset)) {
        refuse("{}: '{}' overlaps '{}' in what it updates", node.label, schema.outputs[out].name, name);
      }
    };
    for (size_t in = 0; in < node.inputs.size(); ++in) {
      check(node.inputs[in], schema.inputs[in].name, has_word(schema.outputs[out].may_alias, schema.inputs[in].name));
    }
    for (size_t other = 0; other < out; ++other) check(node.outputs[other], schema.outputs[other].name, false);
  }
}

}  // namespace

class Plan::Run final : public Command {
 public:
  Run(Ref<const Plan> given, Ports ports, std::optional<int64_t> user)
      : Command(Role::work), plan_(std::move(given)), held_(ports.size()), buffers_(ports.size() + 1) {
    const Plan& plan = *plan_;
    if (comm::Group* const group = plan.prepared_->program().group.get(); group && user) {
      turn_ = comm::Group::Turn(*group, *user);
    }
    workspace_bytes = plan.workspace_bytes();
    name = plan.prepared_->timings().name.c_str();
    timing = &plan.prepared_->timings().execute;
    has_steps = plan.prepared_->program().is_graph;
    if (tracing(kCommands | kNodes)) (void)plan.labels();  // Now, so that it is not timed as a part of the work.
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!ports[i]) continue;
      if (Storage* const owner = ports[i]->owner()) held_[i] = Ref(*owner);
      buffers_[i + 1] = ports[i]->buffer();
    }
  }

  static void* operator new(size_t bytes) { return run_blocks.take(bytes); }
  static void operator delete(void* memory) noexcept { run_blocks.give_back(memory); }

  int32_t launch(Processor& processor, keel_launch_args& args) override {
    void* const memory = workspace ? workspace->memory() : nullptr;
    buffers_[kWorkspaceBuffer] = {memory, 0};
    args.plan = plan_->native_;
    args.buffers = buffers_.items().data();
    args.buffer_count = buffers_.items().size();
    args.scratch = {memory, plan_->scratch_offset_};
    const Labels* const labels = args.report_time && tracing(kNodes) ? plan_->labels() : nullptr;
    if (labels && labels->reads_passing_values()) args.flags |= kReportEachStep;
    int32_t progress = KEEL_LAUNCH_DONE;
    Labels::Memo memo;
    memo_ = &memo;
    const keel_status status = processor.table().launch(processor.native(), &args, &progress);
    memo_ = nullptr;
    processor.driver().check(status);
    issued_whole_ = progress == KEEL_LAUNCH_DONE;
    return progress;
  }

  void describe(Record& record) const noexcept override {
    if (const Labels* labels = plan_->labels()) labels->describe_whole(readable_buffers(), record);
  }

  void note_step(int64_t node, int64_t start_ns, int64_t end_ns, bool finished) noexcept override {
    OperatorTimings* const timings = plan_->prepared_->step_timings(node);
    if (!timings) return;
    step_ns += end_ns - start_ns;
    step_timing = finished ? nullptr : &timings->execute;
    if (finished) timings->execute.add(std::exchange(step_ns, 0), false);
    if (!tracing(kNodes)) return;
    Record record{.kind = RecordKind::node,
                  .flags = finished ? kFinished : uint8_t{0},
                  .start_ns = start_ns,
                  .body = {.end_ns = end_ns, .number = static_cast<uint64_t>(node)},
                  .name = timings->name};
    if (const Labels* labels = plan_->labels()) labels->describe_step(node, readable_buffers(), memo_, record);
    record_on(*queue, record);
  }

  [[nodiscard]] bool holds_the_last_of_something() const noexcept override {
    const auto is_last = [](const Ref<Storage>& storage) { return storage && storage->has_one_reference(); };
    return plan_->has_one_reference() || std::ranges::any_of(held_.items(), is_last);
  }

  void let_go() noexcept override {
    // Before the memory goes, since other ranks may be reading it.
    if (comm::Group* const group = turn_.group(); group && (!issued_whole_ || error)) {
      group->abort("gave up a command that has collectives: it was cancelled, or it or one before it failed");
    }
    turn_ = {};
    for (Ref<Storage>& storage : held_.items()) storage = {};
    plan_ = {};
  }

 private:
  [[nodiscard]] std::span<const keel_buffer> readable_buffers() const noexcept {
    return plan_->processor_.is_host() ? buffers_.items() : std::span<keel_buffer>();
  }

  Ref<const Plan> plan_;
  comm::Group::Turn turn_;
  bool issued_whole_ = false;
  Labels::Memo* memo_ = nullptr;  // During a launch.
  SmallArray<Ref<Storage>, 7> held_;
  SmallArray<keel_buffer, 8> buffers_;
};

Plan::Plan(const Prepared& prepared, Ports ports)
    : processor_(prepared.context().processor()),
      layouts_(ports.size()),
      misaligned_(ports.size()),
      prepared_(prepared) {
  const Timed timed(prepared.timings().plan);
  const Program& program = prepared.program();
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i]) layouts_[i] = ports[i]->layout();
    misaligned_[i] = ports[i] && ports[i]->misaligned();
  }
  const auto [placements, value_bytes] = place();
  scratch_offset_ = value_bytes;
  for (const Node& node : program.nodes) check_updates(program, node, placements);

  processor_.driver().check(
      processor_.table().plan(prepared.native(), placements.data(), placements.size(), &native_, &scratch_bytes_));
  log(KEEL_LOG_DEBUG, "planned {}: {} bytes of values and {} of scratch", program.schema().name, scratch_offset_,
      scratch_bytes_);
}

Plan::~Plan() { processor_.table().plan_destroy(native_); }

std::pair<std::vector<keel_placement>, int64_t> Plan::place() const {
  const Program& program = prepared_->program();
  std::vector<Type> port_types(layouts_.size());
  std::ranges::transform(layouts_, port_types.begin(), &Layout::type);
  const std::vector<Type> types = program.infer(port_types);

  std::vector<keel_placement> placements(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const bool constant = program.values[i].origin == Value::Origin::constant;
    placements[i] = {constant ? program.values[i].layout : dense_layout(types[i]), kNoBuffer, 0};
  }
  for (size_t i = 0; i < layouts_.size(); ++i) {
    const int32_t value = program.ports[i];
    if (i >= program.schema().input_count) check_output(program.port(i), layouts_[i], types[value]);
    if (program.values[value].origin == Value::Origin::constant) continue;
    placements[value] = {layouts_[i], static_cast<int64_t>(i) + 1, 0, misaligned_[i] ? KEEL_PLACEMENT_MISALIGNED : 0};
  }
  const int64_t bytes = place_in_workspace(*prepared_, placements);
  place_views(program, placements);
  return {std::move(placements), bytes};
}

const Labels* Plan::labels() const noexcept {
  std::call_once(labelled_, [&] {
    try {
      labels_ = std::make_unique<Labels>(*prepared_, place().first);
    } catch (const std::exception& error) {
      log(KEEL_LOG_WARNING, "a trace will lack the shapes of {}: {}", prepared_->timings().name, error.what());
    }
  });
  return labels_.get();
}

uint64_t Plan::hash_of(Ports ports) noexcept {
  uint64_t hash = 0;
  for (const Elements* tensor : ports) hash = std::rotl(hash, 7) + (tensor ? tensor->layout_hash() : 0);
  return hash;
}

bool Plan::fits(Ports ports) const noexcept {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i] ? !same_elements(ports[i]->layout(), layouts_[i]) : present(layouts_[i].type)) return false;
    if (ports[i] && ports[i]->misaligned() != (misaligned_[i] != 0)) return false;
  }
  return true;
}

Ref<Command> Plan::command(Ref<const Plan> plan, Ports ports, std::optional<int64_t> user) {
  return make<Run>(std::move(plan), ports, user);
}

const comm::Exchange* Plan::brief_exchange() const noexcept {
  constexpr int64_t kBriefBytes = 512 << 10;
  int64_t bytes = 0;
  for (const Layout& layout : layouts_) bytes += present(layout.type) ? dense_bytes(layout.type) : 0;
  return bytes <= kBriefBytes ? prepared_->program().group->sole_exchange(native_) : nullptr;
}

void unload_plans() noexcept { run_blocks.free_all(); }

}  // namespace keel
