// Schemas for people to read: in a terminal, and as the reference page.
#pragma once

#include <keel/keel.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel::tool {

using Schemas = std::span<const keel_schema* const>;

// The words that every form uses.
std::string_view summary(const keel_schema& schema);
std::string version_text(uint64_t version);
std::string_view kind_name(int64_t kind);
std::vector<std::string> dtype_names(const keel_port& port);
std::vector<std::string> choices(const keel_attr_spec& spec);  // With the default. Empty if any text will do.

// A line for each operator.
std::string index_text(Schemas schemas);
std::string schema_text(const keel_schema& schema);

std::string reference_markdown(Schemas schemas);
std::string schema_markdown(const keel_schema& schema);

}  // namespace keel::tool
