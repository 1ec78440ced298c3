#include "drivers/host/kernels/kernels.h"

#include "base/error.h"
#include "drivers/host/kernels/attention/attention.h"
#include "drivers/host/kernels/collectives/collectives.h"
#include "drivers/host/kernels/custom.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/products/products.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {

const Maker& maker_of(const keel_program_node& node) {
  static constexpr Maker kCustom{"", make_custom};
  if (node.custom) return kCustom;
  static constexpr std::span<const Maker> kFamilies[] = {kAttentionMakers, kCollectiveMakers, kIndexingMakers,
                                                         kProductsMakers, kRowsMakers};
  for (const std::span<const Maker> family : kFamilies) {
    const auto maker = std::ranges::find(family, node.schema->name, &Maker::name);
    if (maker != family.end()) return *maker;
  }
  fail(KEEL_UNSUPPORTED, "the host has no kernel for it");
}

}  // namespace keel::host
