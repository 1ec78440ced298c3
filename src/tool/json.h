// Named values as JSON.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "library.h"

namespace keel::tool {

using Json = nlohmann::ordered_json;

// JSON has no number for an infinity or NaN, so they become the texts that strtod() and Python's float() read.
inline Json real_to_json(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "nan";
  return value < 0 ? "-inf" : "inf";
}

inline Json facts_to_json(keel_facts* facts);

inline Json value_to_json(const keel_attr& value) {
  switch (value.kind) {
    case KEEL_ATTR_INT:
      return value.integer;
    case KEEL_ATTR_REAL:
      return real_to_json(value.real);
    case KEEL_ATTR_TEXT:
      return value.text;
    case KEEL_ATTR_INTS:
      return std::vector(value.ints, value.ints + value.count);
    case KEEL_ATTR_REALS: {
      Json list = Json::array();
      for (const double real : std::span(value.reals, value.count)) list.push_back(real_to_json(real));
      return list;
    }
    case KEEL_ATTR_HANDLE:
      return value.handle ? facts_to_json(static_cast<keel_facts*>(value.handle)) : Json();
    default:
      return {};
  }
}

inline Json facts_to_json(keel_facts* facts) {
  Json object = Json::object();
  // The names differ, so this need not search for each as operator[] would.
  auto& members = object.get_ref<Json::object_t&>();
  members.reserve(entries(facts).size());
  for (const keel_attr& entry : entries(facts)) members.emplace_back(entry.name, value_to_json(entry));
  return object;
}

// The facts that a call gives as its last argument.
template <class Call, class... Arguments>
Json ask(Call call, Arguments... arguments) {
  return facts_to_json(obtain<keel_facts>(call, arguments...).get());
}

// A path need not be UTF-8, and JSON must be.
inline std::string to_document(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace keel::tool
