#include "ops/prepared.h"

#include <algorithm>
#include <map>

#include "base/callback.h"
#include "ops/signature.h"
#include "sched/transfer.h"

namespace keel {
namespace {

struct PrepareArgs : keel_prepare_args {
  const Program* program;
  Charge* kept;
};

keel_status charge_program(const keel_prepare_args* args, int64_t bytes) noexcept {
  return serve([&] {
    if (bytes < 0 || bytes > KEEL_MAX_TENSOR_BYTES) fail(KEEL_INTERNAL, "the driver asked to charge {} bytes", bytes);
    explain([] { return "constants"; }, [&] { static_cast<const PrepareArgs*>(args)->kept->add(bytes); });
  });
}

void trim_constant(const keel_prepare_args* args, int32_t index) noexcept {
  const std::vector<Value>& values = static_cast<const PrepareArgs*>(args)->program->values;
  if (index >= 0 && index < std::ssize(values) && values[index].constant) values[index].constant->storage().trim();
}

}  // namespace

Prepared::Prepared(Context& context, Program program, bool fuse)
    : context_(context),
      charge_(context.budget()),
      program_(std::move(program)),
      timings_(operator_timings(program_.schema().name)),
      fused_(program_.nodes.size()),
      unused_(program_.values.size()) {
  const Timed timed(timings_.prepare);
  context.check_open();
  const Processor& processor = context.processor();
  const comm::Group* const group = program_.group.get();
  if (group && &group->context().processor() != &processor) {
    refuse("'group': expected one on {}, got one on {}", processor.name(), group->context().processor().name());
  }
  for (const Node& node : program_.nodes) {
    nodes_.push_back({&node.op->schema, node.attrs.items().data(), node.inputs.data(), node.inputs.size(),
                      node.outputs.data(), node.outputs.size(), node.op->custom});
    explain([&] { return format("{} on {}", program_.is_graph ? node.label : node.op->schema.name, processor.name()); },
            [&] { processor.driver().check(processor.table().supports(context.native(), &nodes_.back())); });
  }
  bring_constants_to_device();

  const std::vector<keel_program_value> values = driver_values();
  const PrepareArgs args{
      {sizeof(keel_prepare_args), fuse ? 0 : KEEL_PREPARE_NO_FUSION, nodes_.data(), nodes_.size(), values.data(),
       values.size(), fused_.data(), unused_.data(), trim_constant, charge_program, group ? &group->table() : nullptr},
      &program_,
      &charge_};
  processor.driver().check(processor.table().prepare(context.native(), &args, &native_));
  charge_.confirm();
  for (size_t i = 0; i < unused_.size(); ++i) {
    if (unused(i)) program_.values[i].constant = {};
  }
  try {
    if (program_.is_graph) name_steps();
  } catch (...) {
    processor.table().program_destroy(native_);
    throw;
  }
}

// A fused step is named for its different operators, as in "linear+activation".
void Prepared::name_steps() {
  steps_.resize(nodes_.size());
  for (size_t first = 0, end = 0; first < nodes_.size(); first = end) {
    std::string name;
    for (end = first; end < nodes_.size() && (end == first || fused(end)); ++end) {
      const std::vector<std::string_view> named = split(name, "+");
      const std::string_view next = nodes_[end].schema->name;
      if (std::ranges::find(named, next) == named.end()) append_item(name, next, "+");
    }
    steps_[first] = &operator_timings(name);
  }
}

Prepared::~Prepared() { context_->processor().table().program_destroy(native_); }

void Prepared::bring_constants_to_device() {
  // A graph that is nested several times has the same tensors in each place. The original keeps its address taken.
  std::map<const Tensor*, std::pair<Ref<const Tensor>, Ref<Tensor>>> copies;
  for (Value& value : program_.values) {
    if (!value.constant || &value.constant->processor() == &context_->processor()) continue;
    if (!value.constant->processor().is_host()) {
      refuse("expected each constant to be on {} or the host, got one on {}", context_->processor().name(),
             value.constant->processor().name());
    }
    auto& [original, copy] = copies[value.constant.get()];
    if (!copy) {
      original = value.constant;
      copy = Tensor::allocate(*context_, original->type());
      context_->run(make_transfer(*copy, *original));
      original->storage().trim();
    }
    value.constant = copy;
    value.layout = copy->layout();
  }
}

std::vector<keel_program_value> Prepared::driver_values() const {
  std::vector<keel_program_value> values(program_.values.size());
  for (const int32_t port : program_.ports) values[port].flags = KEEL_PROGRAM_EXTERNAL;
  for (size_t i = 0; i < values.size(); ++i) {
    const Value& value = program_.values[i];
    keel_program_value& known = values[i];
    known.source = value.source;
    if (value.origin == Value::Origin::dead) continue;
    known.layout = value.layout;
    known.layout.type = without_symbol(known.layout.type);
    known.flags = value.constant ? KEEL_PROGRAM_CONSTANT : values[value.root].flags;
    if (!value.constant) continue;
    known.constant = value.constant->buffer();
    if (value.constant->storage().is_model_file()) known.flags |= KEEL_PROGRAM_IN_FILE;
  }
  return values;
}

}  // namespace keel
