#include "schema_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "library.h"

namespace keel::tool {
namespace {

constexpr std::string_view kReferenceIntroduction = R"(# Operators

`keel ops --markdown > docs/operators.md` writes this page from the schemas that the library itself checks calls against.

- Ports are passed in the order given. A name that ends in `?` may be absent, and absent ports at the end may be left off.
  One that ends in `...` stands for one or more entries.
- In a shape, a name stands for one size throughout the operator, `...` for one run of axes, and `?` for any size.
  Where no shape is given, the description has the rule.
- Any strides will do. An output overlaps an input only where its description allows it.
- An attribute with no default is required.

)";

using Row = std::vector<std::string>;
using Ports = std::span<const keel_port>;

// The last column is prose, and the others are short.
struct Table {
  Row heading;
  std::vector<Row> rows;
};

Ports inputs(const keel_schema& schema) { return {schema.inputs, schema.input_count}; }
Ports outputs(const keel_schema& schema) { return {schema.outputs, schema.output_count}; }

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::format("{}", fmt::join(items, separator));
}

std::string code(std::string_view text) { return fmt::format("`{}`", text); }

std::vector<std::string> as_code(std::vector<std::string> items) {
  for (std::string& item : items) item = code(item);
  return items;
}

std::string replace_all(std::string_view text, char old, std::string_view replacement) {
  std::string result;
  for (const char& letter : text) result += letter == old ? replacement : std::string_view(&letter, 1);
  return result;
}

std::string port_name(const keel_port& port) {
  return fmt::format("{}{}{}", port.name, port.flags & KEEL_PORT_OPTIONAL ? "?" : "",
                     port.flags & KEEL_PORT_VARIADIC ? "..." : "");
}

std::string signature(const keel_schema& schema) {
  const auto names = [](Ports ports) {
    std::vector<std::string> list;
    for (const keel_port& port : ports) list.push_back(port_name(port));
    return join(list, ", ");
  };
  return fmt::format("{}({}) -> {}", schema.name, names(inputs(schema)), names(outputs(schema)));
}

std::string shape_text(const keel_port& port) {
  if (std::string_view(port.shape) == "*") return {};
  return code(fmt::format("[{}]", join(split(port.shape, ' '), ", ")));
}

std::string types_text(const keel_port& port) {
  return *port.type_of ? "as " + code(port.type_of) : join(dtype_names(port), " ");
}

std::string port_description(const keel_port& port) {
  std::vector<std::string> sentences;
  if (*port.doc) sentences.emplace_back(port.doc);
  if (port.flags & KEEL_PORT_IN_PLACE) sentences.emplace_back("Updated in place.");
  if (*port.may_alias)
    sentences.push_back(fmt::format("May be {}.", join(as_code(split(port.may_alias, ' ')), " or ")));
  return join(sentences, " ");
}

std::string default_text(const keel_attr_spec& spec) {
  const keel_attr& value = spec.value;
  if (spec.flags & KEEL_ATTR_SPEC_REQUIRED) return {};
  switch (value.kind) {
    case KEEL_ATTR_INT:
      return code(fmt::to_string(value.integer));
    case KEEL_ATTR_REAL:
      return code(fmt::to_string(value.real));
    case KEEL_ATTR_TEXT:
      return fmt::format("`\"{}\"`", value.text);
    case KEEL_ATTR_INTS:
      return fmt::format("`[{}]`", fmt::join(std::span(value.ints, value.count), ", "));
    case KEEL_ATTR_REALS:
      return fmt::format("`[{}]`", fmt::join(std::span(value.reals, value.count), ", "));
    default:
      return "none";
  }
}

// What values an attribute takes, as a sentence, or nothing if it takes all.
std::string range_text(const keel_attr_spec& spec) {
  if (spec.value.kind == KEEL_ATTR_TEXT) {
    std::vector<std::string> allowed = choices(spec);
    std::erase(allowed, "");
    return allowed.empty() ? "" : fmt::format("One of {}.", join(as_code(allowed), ", "));
  }
  // The extremes of f32 as bounds only keep infinity or zero out.
  using Limits = std::numeric_limits<float>;
  if (spec.minimum == Limits::min() && spec.maximum >= Limits::max()) return "Positive.";
  const bool has_minimum = spec.minimum > Limits::lowest();
  const bool has_maximum = spec.maximum < Limits::max();
  if (spec.value.kind == KEEL_ATTR_INT && spec.minimum == 0 && spec.maximum == 1) return "0 or 1.";
  if (has_minimum && has_maximum) return fmt::format("From {} to {}.", spec.minimum, spec.maximum);
  if (has_minimum) return fmt::format("At least {}.", spec.minimum);
  if (has_maximum) return fmt::format("At most {}.", spec.maximum);
  return {};
}

Table port_table(const char* title, Ports ports) {
  Table table{.heading = {title, "Shape", "Types", "Description"}, .rows = {}};
  for (const keel_port& port : ports) {
    table.rows.push_back({code(port_name(port)), shape_text(port), types_text(port), port_description(port)});
  }
  return table;
}

Table attribute_table(const keel_schema& schema) {
  Table table{.heading = {"Attribute", "Kind", "Default", "Description"}, .rows = {}};
  for (const keel_attr_spec& spec : std::span(schema.attrs, schema.attr_count)) {
    std::vector<std::string> sentences = {spec.flags & KEEL_ATTR_SPEC_REQUIRED ? "Required." : "", spec.doc,
                                          range_text(spec)};
    std::erase(sentences, "");
    table.rows.push_back(
        {code(spec.value.name), std::string(kind_name(spec.value.kind)), default_text(spec), join(sentences, " ")});
  }
  return table;
}

std::vector<Table> tables(const keel_schema& schema) {
  std::vector<Table> all = {port_table("Input", inputs(schema)), port_table("Output", outputs(schema)),
                            attribute_table(schema)};
  std::erase_if(all, [](const Table& table) { return table.rows.empty(); });
  return all;
}

std::string aligned_text(std::vector<Row> rows) {
  std::vector<size_t> widths(rows.empty() ? 0 : rows.front().size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = replace_all(replace_all(row[column], '`', ""), '\n', " ");
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) text += fmt::format("{:{}}  ", row[column], widths[column]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string row_markdown(const Row& row) {
  std::string text = "|";
  for (const std::string& cell : row) text += ' ' + replace_all(replace_all(cell, '|', "\\|"), '\n', " ") + " |";
  return text + '\n';
}

std::string table_markdown(const Table& table) {
  std::string text = row_markdown(table.heading) + row_markdown(Row(table.heading.size(), "---"));
  for (const Row& row : table.rows) text += row_markdown(row);
  return text;
}

std::string_view trimmed_doc(const keel_schema& schema) {
  const std::string_view doc = schema.doc;
  return doc.substr(0, doc.find_last_not_of('\n') + 1);
}

}  // namespace

std::string_view summary(const keel_schema& schema) {
  const std::string_view doc = schema.doc;
  return doc.substr(0, doc.find('\n'));
}

std::string version_text(uint64_t version) {
  return fmt::format("{}.{}", version / KEEL_MAKE_VERSION(1, 0, 0),
                     version % KEEL_MAKE_VERSION(1, 0, 0) / KEEL_MAKE_VERSION(0, 1, 0));
}

std::string_view kind_name(int64_t kind) {
  switch (kind) {
    case KEEL_ATTR_INT:
      return "int";
    case KEEL_ATTR_REAL:
      return "real";
    case KEEL_ATTR_TEXT:
      return "text";
    case KEEL_ATTR_INTS:
      return "int list";
    case KEEL_ATTR_REALS:
      return "real list";
    case KEEL_ATTR_HANDLE:
      return "handle";
    default:
      return "unknown";
  }
}

std::vector<std::string> dtype_names(const keel_port& port) {
  std::vector<std::string> names;
  for (keel_dtype dtype = KEEL_F32; dtype < std::numeric_limits<decltype(port.dtypes)>::digits; ++dtype) {
    if ((port.dtypes & KEEL_DTYPE_BIT(dtype)) && keel_dtype_size(dtype) != 0)
      names.emplace_back(keel_dtype_name(dtype));
  }
  return names;
}

std::vector<std::string> choices(const keel_attr_spec& spec) {
  std::vector<std::string> allowed = split(spec.choices, ' ');
  const bool has_default = spec.value.kind == KEEL_ATTR_TEXT && !(spec.flags & KEEL_ATTR_SPEC_REQUIRED);
  if (has_default && !allowed.empty() && std::ranges::count(allowed, spec.value.text) == 0) {
    allowed.insert(allowed.begin(), spec.value.text);
  }
  return allowed;
}

std::string index_text(Schemas schemas) {
  std::vector<Row> rows;
  for (const keel_schema* schema : schemas) rows.push_back({schema->name, std::string(summary(*schema))});
  return aligned_text(std::move(rows));
}

std::string schema_text(const keel_schema& schema) {
  std::string text = fmt::format("{}\n\n{}\n", signature(schema), trimmed_doc(schema));
  for (Table& table : tables(schema)) {
    table.rows.insert(table.rows.begin(), table.heading);
    text += '\n' + aligned_text(std::move(table.rows));
  }
  return text + fmt::format("\nSince {}.\n", version_text(schema.since));
}

std::string schema_markdown(const keel_schema& schema) {
  std::string text = fmt::format("## {}\n\n`{}`, since {}\n\n{}\n", schema.name, signature(schema),
                                 version_text(schema.since), trimmed_doc(schema));
  for (const Table& table : tables(schema)) text += '\n' + table_markdown(table);
  return text;
}

std::string reference_markdown(Schemas schemas) {
  Table index{.heading = {"Operator", "Summary"}, .rows = {}};
  std::string sections;
  for (const keel_schema* schema : schemas) {
    index.rows.push_back({fmt::format("[`{0}`](#{0})", schema->name), std::string(summary(*schema))});
    sections += '\n' + schema_markdown(*schema);
  }
  return fmt::format("{}{}{}", kReferenceIntroduction, table_markdown(index), sections);
}

}  // namespace keel::tool
