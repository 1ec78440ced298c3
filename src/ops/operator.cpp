#include "ops/operator.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/schemas/schemas.h"

namespace keel {
namespace {

// In order of name.
constexpr std::array kOperators = {
    &schemas::kActivation,       &schemas::kDynamicNtk, &schemas::kElementwise, &schemas::kFill,
    &schemas::kGather,           &schemas::kLayerNorm,  &schemas::kLinear,      &schemas::kPagedAttention,
    &schemas::kReshapeAndCache,  &schemas::kRmsNorm,    &schemas::kRope,        &schemas::kSoftmax,
    &schemas::kTopkToppSampling,
};

constexpr auto kSchemas = [] {
  std::array<const keel_schema*, kOperators.size()> list{};
  std::ranges::transform(kOperators, list.begin(), [](const Operator* op) { return &op->schema; });
  return list;
}();

}  // namespace

const Operator& find_operator(std::string_view name, std::string_view argument) {
  const auto* found = std::ranges::find(kOperators, name, [](const Operator* op) { return op->schema.name; });
  if (found != kOperators.end()) return **found;
  std::string known;
  for (const keel_schema* schema : kSchemas) append_item(known, schema->name);
  fail(KEEL_NOT_FOUND, "{}: there is no operator '{}'; there are {}", argument, name, known);
}

std::span<const keel_schema* const> all_schemas() { return kSchemas; }

}  // namespace keel
