// keel ops: finds the schemas, and gives their JSON form. schema_text.h has the others.
#include "commands.h"
#include "json.h"
#include "schema_text.h"

namespace keel::tool {
namespace {

Json ports_to_json(std::span<const keel_port> ports) {
  Json list = Json::array();
  for (const keel_port& port : ports) {
    list.push_back({{"name", port.name},
                    {"shape", port.shape},
                    {"dtypes", dtype_names(port)},
                    {"type_of", *port.type_of ? Json(port.type_of) : Json()},
                    {"optional", (port.flags & KEEL_PORT_OPTIONAL) != 0},
                    {"in_place", (port.flags & KEEL_PORT_IN_PLACE) != 0},
                    {"variadic", (port.flags & KEEL_PORT_VARIADIC) != 0},
                    {"may_alias", split(port.may_alias, ' ')},
                    {"doc", port.doc}});
  }
  return list;
}

Json attribute_to_json(const keel_attr_spec& spec) {
  const bool required = spec.flags & KEEL_ATTR_SPEC_REQUIRED;
  Json attribute = {{"name", spec.value.name}, {"kind", kind_name(spec.value.kind)}, {"required", required}};
  if (!required) attribute["default"] = value_to_json(spec.value);
  if (spec.value.kind == KEEL_ATTR_TEXT) {
    attribute["choices"] = choices(spec);
  } else {
    if (std::isfinite(spec.minimum)) attribute["minimum"] = spec.minimum;
    if (std::isfinite(spec.maximum)) attribute["maximum"] = spec.maximum;
  }
  attribute["doc"] = spec.doc;
  return attribute;
}

Json schema_to_json(const keel_schema& schema) {
  Json attributes = Json::array();
  for (const keel_attr_spec& spec : std::span(schema.attrs, schema.attr_count)) {
    attributes.push_back(attribute_to_json(spec));
  }
  return {{"name", schema.name},
          {"summary", summary(schema)},
          {"doc", schema.doc},
          {"since", version_text(schema.since)},
          {"collective", (schema.flags & KEEL_SCHEMA_COLLECTIVE) != 0},
          {"inputs", ports_to_json({schema.inputs, schema.input_count})},
          {"outputs", ports_to_json({schema.outputs, schema.output_count})},
          {"attrs", std::move(attributes)}};
}

std::string describe_one(const std::string& name, Format format) {
  const keel_schema* schema = nullptr;
  check(keel_schema_find(name.c_str(), &schema));
  if (format == Format::text) return schema_text(*schema);
  if (format == Format::markdown) return schema_markdown(*schema);
  return to_document(schema_to_json(*schema));
}

std::string describe_all(Format format) {
  const keel_schema* const* first = nullptr;
  size_t count = 0;
  check(keel_schema_list(&first, &count));
  const Schemas schemas(first, count);
  if (format == Format::text) return index_text(schemas);
  if (format == Format::markdown) return reference_markdown(schemas);

  Json list = Json::array();
  for (const keel_schema* schema : schemas) list.push_back(schema_to_json(*schema));
  return to_document(list);
}

}  // namespace

std::string ops(const std::optional<std::string>& name, Format format) {
  return name ? describe_one(*name, format) : describe_all(format);
}

}  // namespace keel::tool
