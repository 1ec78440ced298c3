#include "drivers/host/kernels/collectives/collectives.h"

#include "base/collective.h"
#include "drivers/host/kernels/collectives/stages.h"

namespace keel::host {

void* sole_exchange(std::span<const std::unique_ptr<Kernel>> kernels) noexcept {
  const auto* const stages = kernels.size() == 1 ? dynamic_cast<const Stages*>(kernels[0].get()) : nullptr;
  return stages ? stages->sole_exchange() : nullptr;
}

std::unique_ptr<Kernel> make_collective(const Node& node) {
  const std::string_view name = node.description().schema->name;
  const bool is_barrier = name == "barrier";
  const Operand x = is_barrier ? Operand{} : node["x"];
  const Operand y = is_barrier ? Operand{} : node["y"];
  const Collective call = Collective::of(name, node.attrs(), x.layout.type, y.layout.type, node.group().ranks);
  auto stages = std::make_unique<Stages>(node);
  const Operand source =
      call.reads_source(node.group().rank) ? stages->add_packing(x, call.source.axis, call.source.sizes) : Operand{};
  const Operand target = y ? stages->packed_place(y, call.target.axis) : y;
  stages->add_exchange(call.view(), source, target);
  if (y) stages->add_unpacking(target, y, call.target.axis, call.target.sizes);
  stages->seal();
  return stages;
}

}  // namespace keel::host
