#include "api/facade.h"
#include "ops/registry.h"

using namespace keel;

keel_status keel_schema_list(const keel_schema* const** out_schemas, size_t* out_count) noexcept {
  return guard([&] {
    const keel_schema* const*& first = required(out_schemas, "out_schemas");
    size_t& count = required(out_count, "out_count");
    const std::span<const keel_schema* const> all = all_schemas();
    first = all.data();
    count = all.size();
  });
}

keel_status keel_schema_find(const char* name, const keel_schema** out_schema) noexcept {
  return guard([&] {
    const keel_schema*& result = required(out_schema, "out_schema");
    result = &find_operator(text(name, "name"))->schema;
  });
}
