#include "ops/operator.h"

#include <algorithm>

#include "base/error.h"
#include "ops/schemas/schemas.h"

namespace keel {

std::span<const keel_schema* const> all_schemas() {
  static const auto list = [] {
    std::vector<const keel_schema*> all;
    for (const auto family : schemas::kFamilies) {
      for (const Operator& op : family()) all.push_back(&op.schema);
    }
    std::ranges::sort(all, {}, [](const keel_schema* schema) { return std::string_view(schema->name); });
    return all;
  }();
  return list;
}

const Operator& find_operator(std::string_view name, std::string_view argument) {
  for (const auto family : schemas::kFamilies) {
    for (const Operator& op : family()) {
      if (op.schema.name == name) return op;
    }
  }
  std::string known;
  for (const keel_schema* schema : all_schemas()) append_item(known, schema->name);
  fail(KEEL_NOT_FOUND, "{}: there is no operator '{}'; there are {}", argument, name, known);
}

}  // namespace keel
