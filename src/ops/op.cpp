#include "ops/op.h"

#include <algorithm>

#include "ops/variadic.h"
#include "profile/recorder.h"
#include "profile/sampled.h"

namespace keel {
namespace {

constexpr size_t kFewOutputs = 8;

bool only_communicates(const Program& program) {
  return program.group && !program.is_graph && program.schema().input_count <= 1 &&
         std::ranges::none_of(program.values, [](const Value& value) { return bool(value.constant); });
}

}  // namespace

Op::Op(Context& context, Program program, bool fuse)
    : Object(kKind),
      context_(context),
      prepared_(make<Prepared>(context, std::move(program), fuse)),
      schema_(prepared_->program().schema()),
      may_be_brief_(only_communicates(prepared_->program()) && context.processor().is_host()) {
  for (size_t out = 0; out < schema_.output_count; ++out) {
    for (const std::string_view name : split(schema_.outputs[out].may_alias)) {
      const size_t input = index_of(inputs_of(schema_), name);
      if (input < schema_.input_count) may_alias_.emplace_back(schema_.input_count + out, input);
    }
  }
  for (const Value& value : prepared_->program().values) {
    if (value.constant && !value.constant->storage().is_file()) writable_constants_.push_back(value.constant.get());
  }
}

Ref<Op> Op::lone(Context& context, const SharedOperator& op, std::span<const keel_attr> attrs,
                 std::vector<NamedTensor> constants, Ref<comm::Group> group) {
  Program program = lone_operator(spell_out(op, 0, 0), attrs, constants);
  program.set_group(std::move(group));
  Ref<Op> made = make<Op>(context, std::move(program));
  if (keel::is_variadic(op->schema)) made->recipe_ = std::make_unique<Recipe>(Recipe{op, std::move(constants), {}});
  return made;
}

Ref<Op> Op::for_counts(size_t input_count, size_t output_count) {
  const std::pair counts(input_count, output_count);
  std::unique_lock lock(recipe_mutex_);
  if (const auto known = recipe_->by_counts.find(counts); known != recipe_->by_counts.end()) return known->second;
  lock.unlock();
  const SharedOperator spelt = spell_out(recipe_->op, input_count, output_count);
  const Attrs& attrs = prepared_->program().nodes.front().attrs;
  Ref<Op> made = make<Op>(context_, lone_operator(spelt, attrs.items(), recipe_->constants));
  const std::lock_guard again(recipe_mutex_);
  if (recipe_->by_counts.size() == PlanCache::kMostRecent) recipe_->by_counts.erase(recipe_->by_counts.begin());
  return recipe_->by_counts.try_emplace(counts, made).first->second;
}

Ref<Facts> Op::facts() {
  const Program& program = prepared_->program();
  int64_t steps = 0;
  int64_t constant_bytes = 0;
  for (size_t i = 0; i < program.nodes.size(); ++i) steps += prepared_->fused(i) ? 0 : 1;
  for (const Value& value : program.values) constant_bytes += value.constant ? dense_bytes(value.layout.type) : 0;
  Ref<Facts> facts = make<Facts>();
  facts->add_int("nodes", std::ssize(program.nodes));
  facts->add_int("steps", steps);
  facts->add_int("constant_bytes", constant_bytes);
  facts->add_int("plans", static_cast<int64_t>(plans_.size()));
  return facts;
}

void Op::infer(std::span<Type> port_types) const {
  const Program& program = prepared_->program();
  const std::vector<Type> types = explain([&] { return schema_.name; }, [&] { return program.infer(port_types); });
  for (size_t i = schema_.input_count; i < port_types.size(); ++i) port_types[i] = types[program.ports[i]];
}

PlanCache::Found Op::checked_plan(Ports ports, PlanCache::Keep keep) {
  context_.check_open();
  return explain([&] { return schema_.name; },
                 [&] {
                   check_tensors(ports);
                   PlanCache::Found found = plans_.find(*prepared_, ports, keep);
                   check_overlap(ports);
                   return found;
                 });
}

Ref<Command> Op::command(Ports ports, std::optional<int64_t> user) {
  PlanCache::Found found = checked_plan(ports, PlanCache::Keep::no);
  return explain([&] { return schema_.name; },
                 [&] { return Plan::command(found.held ? std::move(found.held) : Ref(found.plan), ports, user); });
}

void Op::call(Ports ports) {
  if (context_.processor().is_host() && !prepared_->program().group) {
    checked_plan(ports, PlanCache::Keep::if_few).plan.call(ports);
  } else if (!run_if_brief(ports)) {
    context_.run(command(ports, comm::Group::Turn::kDirectCall));
  }
}

void Op::reserve(Ports ports) {
  const PlanCache::Found found = checked_plan(ports, PlanCache::Keep::always);
  // The command's memory goes to a pool, where a call that must be scheduled will find it.
  context_.reserve(Plan::command(Ref(found.plan), ports, std::nullopt)->workspace_bytes);
}

bool Op::run_if_brief(Ports ports) {
  if (!may_be_brief_ || tracing(kCommands)) return false;
  context_.check_open();
  return explain([&] { return schema_.name; },
                 [&] {
                   check_tensors(ports);
                   comm::Group& group = *prepared_->program().group;
                   const comm::Group::Turn turn(group);
                   if (!last_plan_ || !last_plan_->fits(ports)) {
                     last_plan_ = Ref(plans_.find(*prepared_, ports, PlanCache::Keep::no).plan);
                     brief_exchange_ = last_plan_->brief_exchange();
                   }
                   if (!brief_exchange_) return false;
                   const Elements* const x = ports.empty() ? nullptr : ports.front();
                   const Elements* const y = ports.empty() ? nullptr : ports.back();
                   if (x && y && x->overlaps(*y)) check_overlap(ports);
                   SampledTimed timed(prepared_->timings().execute);
                   group.run(*brief_exchange_, x ? x->address() : nullptr, y ? y->address() : nullptr);
                   timed.succeed();
                   return true;
                 });
}

void Op::check_tensors(Ports ports) const {
  const Processor& processor = context_.processor();
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!ports[i]) continue;
    if (!processor.reaches(ports[i]->processor())) {
      refuse("'{}': expected a tensor on {}, got one on {}", prepared_->program().port(i).name, processor.name(),
             ports[i]->processor().name());
    }
    if (i >= schema_.input_count && ports[i]->read_only()) {
      refuse("'{}': expected a tensor that can be written, got a read-only one", prepared_->program().port(i).name);
    }
  }
}

// Whether one is a slice of the other, as when a collective gathers or scatters in place.
bool Op::is_slice(const Elements& a, const Elements& b) const {
  if (!may_be_brief_ || a.type().rank != b.type().rank) return false;
  const auto [whole, part] = element_count(a.type()) > element_count(b.type()) ? std::pair(&a, &b) : std::pair(&b, &a);
  const std::span<const int64_t> shape = dims(a.type());
  const auto axis = static_cast<int32_t>(std::ranges::mismatch(shape, dims(b.type())).in1 - shape.begin());
  if (axis == a.type().rank || whole->type().shape[axis] < 2) return false;
  const int64_t stride = slice(whole->layout(), {axis, 1, 2, 1}).offset;
  const int64_t first = stride == 0 ? -1 : (part->address() - whole->address()) / stride;
  if (first < 0) return false;
  const View view = slice(whole->layout(), {axis, first, first + part->type().shape[axis], 1});
  return whole->address() + view.offset == part->address() && same_elements(view.layout, part->layout());
}

// Places past the ports are those of the writable constants.
void Op::check_overlap(Ports ports) const {
  const size_t count = ports.size() + writable_constants_.size();
  const auto tensor = [&](size_t i) { return i < ports.size() ? ports[i] : writable_constants_[i - ports.size()]; };
  const auto is_output = [&](size_t i) { return i >= schema_.input_count && i < ports.size(); };
  const auto check = [&](size_t out, size_t other) {
    if (!tensor(out)->overlaps(*tensor(other))) return;
    const auto name = [&](size_t port) { return prepared_->program().port(port).name; };
    if (other >= ports.size()) refuse("'{}' overlaps a constant: expected separate memory", name(out));
    const bool allowed = std::ranges::find(may_alias_, std::pair(out, other)) != may_alias_.end();
    if (allowed && (ports[out]->is_same_as(*ports[other]) || is_slice(*ports[out], *ports[other]))) return;
    refuse("'{}' overlaps '{}': expected {}", name(out), name(other),
           allowed ? "the very same elements, or separate memory" : "separate memory");
  };

  if (schema_.output_count <= kFewOutputs || ports.size() <= kPortsOnStack) {
    for (size_t out = schema_.input_count; out < ports.size(); ++out) {
      for (size_t other = 0; ports[out] && other < count; ++other) {
        if (tensor(other) && !(is_output(other) && other >= out)) check(out, other);
      }
    }
    return;
  }

  // A model has state and constants for each layer, so trying every pair would grow with the square of its depth.
  std::vector<size_t> order;
  for (size_t i = 0; i < count; ++i) {
    if (tensor(i)) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](size_t i) { return tensor(i)->low(); });
  for (auto first = order.begin(); first != order.end(); ++first) {
    for (auto next = first + 1; next != order.end() && tensor(*next)->low() < tensor(*first)->high(); ++next) {
      const auto [earlier, later] = std::minmax(*first, *next);
      if (is_output(later) || is_output(earlier)) is_output(later) ? check(later, earlier) : check(earlier, later);
    }
  }
}

}  // namespace keel
