#include "ops/copy.h"

#include "ops/op.h"
#include "ops/registry.h"
#include "sched/transfer.h"

namespace keel {

Context& copying_context(const Tensor& target, const Tensor& source) {
  const Processor& to = target.processor();
  const Processor& from = source.processor();
  const bool pushes = !to.reaches(from) && (to.is_host() || from.reaches(to));
  return Context::of(pushes ? source.device() : target.device());
}

Ref<Command> copy_command(Context& context, const Tensor& target, const Tensor& source) {
  if (!same_type(target.type(), source.type())) {
    refuse("source: expected {} like the target, got {}", describe(target.type()), describe(source.type()));
  }
  if (target.read_only()) refuse("target: expected a tensor that can be written, got a read-only one");
  if (overlaps_itself(target.layout()))
    refuse("target: expected distinct elements, got strides that make some overlap");

  if (context.processor().reaches(target.processor()) && context.processor().reaches(source.processor())) {
    if (target.overlaps(source) && !target.is_same_as(source)) {
      refuse("target overlaps source: expected the very same elements, or separate memory");
    }
    const Elements* const ports[] = {&source, nullptr, nullptr, &target};
    return make<Op>(context, lone_operator(find_operator("elementwise"), {&kCast, 1}, {}))->command(ports);
  }
  if (!target.processor().is_host() && !source.processor().is_host()) {
    fail(KEEL_UNSUPPORTED, "a copy from {} to {} must go through the host, unless one has peer access to the other",
         source.processor().name(), target.processor().name());
  }
  return make_transfer(target, source);
}

Ref<Command> fill_command(Context& context, const Tensor& tensor, double value) {
  if (tensor.read_only()) refuse("tensor: expected one that can be written, got a read-only one");
  const keel_attr attr{.name = "value", .kind = KEEL_ATTR_REAL, .real = value};
  const Elements* const ports[] = {&tensor, nullptr, &tensor};
  return make<Op>(context, lone_operator(find_operator("fill"), {&attr, 1}, {}))->command(ports);
}

}  // namespace keel
