#include "base/attrs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/float_mode.h"

namespace keel {
namespace {

const char* kind_name(int64_t kind) {
  constexpr std::array kNames = {"an int", "a real", "text", "a list of ints", "a list of reals", "a handle"};
  return kNames[kind - KEEL_ATTR_INT];
}

void check_range(const keel_attr_spec& spec, double value) {
  if (std::isnan(spec.minimum) || (value >= spec.minimum && value <= spec.maximum)) return;
  const auto shown = [](double bound) {
    return std::abs(bound) == spec::kFinite.maximum ? format("{:.2g}", bound) : format("{}", bound);
  };
  refuse("expected a number from {} to {}, got {}", shown(spec.minimum), shown(spec.maximum), value);
}

void check_choice(const keel_attr_spec& spec, std::string_view value) {
  if (*spec.choices == '\0' || has_word(spec.choices, value)) return;
  if (!(spec.flags & KEEL_ATTR_SPEC_REQUIRED) && value == spec.value.text) return;
  refuse("expected one of ({}), got '{}'", spec.choices, value);
}

keel_attr conform(const keel_attr_spec& spec, keel_attr attr) {
  if (spec.value.kind == KEEL_ATTR_REAL && attr.kind == KEEL_ATTR_INT) {
    attr.kind = KEEL_ATTR_REAL;
    attr.real = static_cast<double>(attr.integer);
    if (attr.real >= 0x1p63 || static_cast<int64_t>(attr.real) != attr.integer) {
      refuse("expected a real, or an int that one holds exactly, got {}", attr.integer);
    }
  }
  if (attr.kind != spec.value.kind) refuse("expected {}, got {}", kind_name(spec.value.kind), kind_name(attr.kind));
  if (attr.kind == KEEL_ATTR_INT) check_range(spec, static_cast<double>(attr.integer));
  if (attr.kind == KEEL_ATTR_REAL) check_range(spec, attr.real);
  if (attr.kind == KEEL_ATTR_TEXT) check_choice(spec, attr.text);
  if (attr.kind == KEEL_ATTR_INTS) {
    for (const int64_t item : std::span(attr.ints, attr.count)) check_range(spec, static_cast<double>(item));
  }
  if (attr.kind == KEEL_ATTR_REALS) {
    for (const double item : std::span(attr.reals, attr.count)) check_range(spec, item);
  }
  return attr;
}

}  // namespace

const keel_attr* AttrView::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find_if(items_, [&](const keel_attr& attr) { return attr.name == name; });
  return found == items_.end() ? nullptr : &*found;
}

const keel_attr& AttrView::at(std::string_view name) const {
  const keel_attr* attr = find(name);
  if (!attr) fail(KEEL_INTERNAL, "the attribute '{}' was not declared", name);
  return *attr;
}

template <class T>
const T* Attrs::keep(const T* first, size_t count) {
  auto copy = std::make_shared<const std::vector<T>>(first, first + count);
  storage_.push_back(copy);
  return copy->data();
}

void Attrs::add(const keel_attr& attr) {
  keel_attr copy{.name = keep(attr.name, std::strlen(attr.name) + 1), .kind = attr.kind};
  if (attr.kind == KEEL_ATTR_INT) copy.integer = attr.integer;
  if (attr.kind == KEEL_ATTR_REAL) copy.real = attr.real;
  if (attr.kind == KEEL_ATTR_TEXT) copy.text = keep(attr.text, std::strlen(attr.text) + 1);
  if (attr.kind == KEEL_ATTR_INTS) copy.ints = keep(attr.ints, copy.count = attr.count);
  if (attr.kind == KEEL_ATTR_REALS) copy.reals = keep(attr.reals, copy.count = attr.count);
  if (attr.kind == KEEL_ATTR_HANDLE) copy.handle = attr.handle;
  items_.push_back(copy);
}

void check_attr(const keel_attr& attr, std::string_view argument) {
  if (!attr.name) refuse("{}: expected every entry to have a name, got NULL", argument);
  if (attr.kind < KEEL_ATTR_INT || attr.kind > KEEL_ATTR_HANDLE) {
    refuse("{}: '{}': expected a KEEL_ATTR_ kind, got {}", argument, attr.name, attr.kind);
  }
  const bool list = attr.kind == KEEL_ATTR_INTS || attr.kind == KEEL_ATTR_REALS;
  if (list && attr.count > KEEL_MAX_LIST) {
    fail(KEEL_LIMIT_EXCEEDED, "{}: '{}': expected a count of at most {}, got {}", argument, attr.name, KEEL_MAX_LIST,
         attr.count);
  }
  if ((attr.kind == KEEL_ATTR_TEXT && !attr.text) || (attr.kind == KEEL_ATTR_HANDLE && !attr.handle) ||
      (attr.kind == KEEL_ATTR_INTS && attr.count > 0 && !attr.ints) ||
      (attr.kind == KEEL_ATTR_REALS && attr.count > 0 && !attr.reals)) {
    refuse("{}: '{}': expected {}, got NULL", argument, attr.name, kind_name(attr.kind));
  }
}

Attrs bind_attrs(std::span<const keel_attr_spec> specs, std::span<const keel_attr> given, std::string_view argument,
                 std::string_view owner) {
  const DefaultFloatMode mode;  // Comparing a NaN would trap in a caller that asked for it.
  const AttrView values(given);
  for (const keel_attr& attr : given) {
    const std::string_view name = attr.name;
    if (values.find(name) != &attr) refuse("{}: '{}' is given twice", argument, name);
    if (std::ranges::any_of(specs, [&](const keel_attr_spec& spec) { return spec.value.name == name; })) continue;
    std::string known;
    for (const keel_attr_spec& spec : specs) append_item(known, spec.value.name);
    refuse("{}: {} does not take '{}'; it takes {}", argument, owner, name, known.empty() ? "none" : known);
  }

  Attrs bound;
  for (const keel_attr_spec& spec : specs) {
    const keel_attr* attr = values.find(spec.value.name);
    if (!attr && (spec.flags & KEEL_ATTR_SPEC_REQUIRED))
      refuse("{}: {} requires '{}'", argument, owner, spec.value.name);
    const auto where = [&] { return format("{}: '{}' of {}", argument, spec.value.name, owner); };
    bound.add(attr ? explain(where, [&] { return conform(spec, *attr); }) : spec.value);
  }
  return bound;
}

}  // namespace keel
