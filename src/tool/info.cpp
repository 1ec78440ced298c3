// keel info. The report is gathered as JSON, and the text is written from that, so the two cannot disagree.
#include <fmt/format.h>

#include "commands.h"
#include "json.h"

namespace keel::tool {
namespace {

// A device that will not open is a finding, not a failure of the report.
Json describe_device(const std::string& name) {
  keel_device* opened = nullptr;
  if (keel_device_open(name.c_str(), nullptr, 0, &opened) != KEEL_OK) {
    return {{"name", name}, {"error", keel_last_error()}};
  }
  return ask(keel_device_facts, Owned<keel_device>(opened).get());
}

// {"a": {...}} becomes [{"name": "a", ...}].
Json to_named_list(const Json& object) {
  Json list = Json::array();
  for (const auto& [name, fields] : object.items()) {
    Json item = {{"name", name}};
    item.update(fields);
    list.push_back(std::move(item));
  }
  return list;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

void list_libraries(Json& plugin) {
  plugin["libraries"] = to_named_list(plugin.value("libraries", Json::object()));
  for (Json& library : plugin["libraries"])
    library["symbols"] = to_named_list(library.value("symbols", Json::object()));
}

Json gather_transports() {
  Json transports = to_named_list(ask(keel_transport_list).at("transports"));
  for (Json& transport : transports) {
    transport["available"] = transport.at("available") != 0;
    list_libraries(transport);
  }
  return transports;
}

Json gather_report() {
  const Json found = ask(keel_driver_list);

  Json drivers = to_named_list(found.at("drivers"));
  for (Json& driver : drivers) {
    for (const char* flag : {"available", "run_on_hardware"}) driver[flag] = driver.value(flag, 0) != 0;

    Json devices = Json::array();
    for (int index = 0; index < driver.value("devices", 0); ++index) {
      devices.push_back(describe_device(fmt::format("{}:{}", text_of(driver.at("name")), index)));
    }
    driver["devices"] = std::move(devices);
    list_libraries(driver);
  }

  const Json chosen = describe_device("auto");
  return {{"version", keel_version_string()},
          {"search_path", split(text_of(found.at("search_path")), ':')},
          {"auto", chosen.contains("error") ? Json() : chosen.at("name")},
          {"drivers", std::move(drivers)},
          {"transports", gather_transports()}};
}

// One "label  value" line, with the values of every depth in one column. An empty value is left out.
std::string field(int depth, std::string_view label, std::string_view value) {
  constexpr int kValueColumn = 24;
  if (value.empty()) return {};
  return fmt::format("{:{}}{:{}} {}\n", "", 2 * depth, label, kValueColumn - 2 * depth - 1, value);
}

std::string device_text(const Json& device) {
  std::string text = fmt::format("  device {}\n", text_of(device.at("name")));
  for (const auto& [name, value] : device.items()) {
    if (name != "name" && name != "driver" && name != "index") text += field(2, name, text_of(value));
  }
  return text;
}

std::string library_text(const Json& library) {
  const std::string path = library.value("path", "");
  std::string text = fmt::format("  library {}{}\n", text_of(library.at("name")), path.empty() ? ": not loaded" : "");
  text += field(2, "path", path);
  text += field(2, "reason", library.value("reason", ""));
  text += field(2, "searched", library.value("searched", ""));
  if (path.empty()) return text;

  for (const Json& symbol : library.at("symbols")) {
    const std::string name = symbol.at("name");
    const std::string found_as = symbol.at("found_as");
    if (found_as.empty()) {
      text += field(2, "missing symbol", name);
    } else if (found_as != name) {
      text += field(2, "older symbol", fmt::format("{} for {}", found_as, name));
    }
  }
  return text;
}

// What drivers and transports have in common.
std::string heading_text(std::string_view kind, const Json& plugin) {
  const std::string path = plugin.value("path", "");
  std::string text =
      fmt::format("{} {}{}\n", kind, text_of(plugin.at("name")), plugin.at("available") ? "" : ": unavailable");
  text += field(1, "reason", plugin.value("reason", ""));
  text += field(1, "description", plugin.value("description", ""));
  return text + field(1, "path", path.empty() && plugin.contains("path") ? "built in" : path);
}

std::string transport_text(const Json& transport) {
  std::string text = heading_text("transport", transport) + field(1, "schemes", transport.value("schemes", ""));
  for (const Json& library : transport.at("libraries")) text += library_text(library);
  return text;
}

std::string driver_text(const Json& driver) {
  const bool available = driver.at("available");
  std::string text = heading_text("driver", driver);
  if (!driver.value("description", "").empty()) {
    text += field(1, "run on hardware", driver.at("run_on_hardware") ? "yes" : "no");
  }
  const Json missing = driver.value("missing_features", Json::object());
  for (const auto& [name, why] : missing.items()) {
    text += field(1, "missing feature", fmt::format("{}: {}", name, text_of(why)));
  }
  if (available && driver.at("devices").empty()) text += field(1, "devices", "none");
  for (const Json& device : driver.at("devices")) text += device_text(device);
  for (const Json& library : driver.at("libraries")) text += library_text(library);
  return text;
}

std::string report_text(const Json& report) {
  std::string text = fmt::format("keel {}\n", text_of(report.at("version")));
  text += field(1, "auto", report.at("auto").is_null() ? "no device opens" : text_of(report.at("auto")));
  for (const Json& folder : report.at("search_path")) text += field(1, "plugin folder", text_of(folder));
  for (const Json& driver : report.at("drivers")) text += '\n' + driver_text(driver);
  for (const Json& transport : report.at("transports")) text += '\n' + transport_text(transport);
  return text;
}

}  // namespace

std::string info(Format format) {
  const Json report = gather_report();
  return format == Format::json ? to_document(report) : report_text(report);
}

}  // namespace keel::tool
