// keel inspect. The report is gathered as JSON, and the text is written from that, so the two cannot disagree.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "json.h"
#include "schema_text.h"

namespace keel::tool {
namespace {

constexpr size_t kLongestShown = 72;

// A size is a number, a symbol is text, and one that is known only at run time is null.
Json port_to_json(const keel_port& port) {
  Json shape = Json::array();
  for (const std::string& axis : split(port.shape, ' ')) {
    const bool is_size = axis[0] >= '0' && axis[0] <= '9';
    shape.push_back(is_size ? Json(std::stoll(axis)) : (axis == "?" ? Json() : Json(axis)));
  }
  return {{"name", port.name}, {"dtype", dtype_names(port).front()}, {"shape", std::move(shape)}};
}

Json gather(const std::string& path) {
  const Owned<keel_device> host = open_host();
  const auto graph = obtain<keel_graph>(keel_graph_load, host.get(), path.c_str(), nullptr, 0);
  const keel_schema* schema = nullptr;
  check(keel_graph_schema(graph.get(), &schema));
  Json report = {{"inputs", Json::array()}, {"outputs", Json::array()}, {"state", Json::array()}};
  for (const keel_port& port : std::span(schema->inputs, schema->input_count)) {
    report["inputs"].push_back(port_to_json(port));
  }
  for (const keel_port& port : std::span(schema->outputs, schema->output_count)) {
    report[port.flags & KEEL_PORT_IN_PLACE ? "state" : "outputs"].push_back(port_to_json(port));
  }
  report["metadata"] = ask(keel_graph_metadata, graph.get());
  report.update(ask(keel_graph_facts, graph.get()));
  return report;
}

// A file's text could otherwise send commands to the terminal, or pass for more lines of the report.
std::string escaped(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string name_text(const std::string& name) {
  const std::string quoted = escaped(name);
  return quoted.substr(1, quoted.size() - 2);
}

std::string value_text(const Json& value) {
  std::string text = escaped(value);
  if (text.size() <= kLongestShown) return text;
  const size_t length = value.is_string() ? value.get_ref<const std::string&>().size() : value.size();
  return fmt::format("{}... ({} {})", text.substr(0, kLongestShown - 20), length,
                     value.is_string() ? "bytes" : "values");
}

std::string type_text(const Json& tensor) {
  std::vector<std::string> axes;
  for (const Json& axis : tensor["shape"]) {
    axes.push_back(axis.is_null() ? "?" : (axis.is_string() ? axis.get<std::string>() : axis.dump()));
  }
  return fmt::format("{}[{}]", tensor["dtype"].get<std::string>(), fmt::join(axes, ", "));
}

using Rows = std::vector<std::pair<std::string, std::string>>;

std::string section(std::string_view title, const Rows& rows) {
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, std::min(row.first.size(), kLongestShown));
  std::string text = rows.empty() ? "" : fmt::format("\n{}\n", title);
  for (const auto& [name, value] : rows) text += fmt::format("  {:{}}  {}\n", name, width, value);
  return text;
}

std::string text_of(const Json& report, bool with_constants) {
  std::string text = fmt::format("Model file of format {}: {} nodes, and {} constants of {} bytes in all\n",
                                 report["format_version"].dump(), report["nodes"].dump(), report["constants"].size(),
                                 report["constant_bytes"].dump());
  for (const auto& [key, title] : {std::pair{"inputs", "Inputs"}, {"outputs", "Outputs"}, {"state", "State"}}) {
    Rows rows;
    for (const Json& port : report[key]) rows.emplace_back(name_text(port["name"]), type_text(port));
    text += section(title, rows);
  }
  const auto add = [&](const char* key, const char* title, std::string (*show)(const Json&)) {
    Rows rows;
    for (const auto& entry : report[key].items()) rows.emplace_back(name_text(entry.key()), show(entry.value()));
    text += section(title, rows);
  };
  add("operators", "Operators", value_text);
  add("metadata", "Metadata", value_text);
  if (with_constants) add("constants", "Constants", type_text);
  return text;
}

}  // namespace

std::string inspect(const std::string& path, bool with_constants, Format format) {
  const Json report = gather(path);
  return format == Format::json ? to_document(report) : text_of(report, with_constants);
}

}  // namespace keel::tool
