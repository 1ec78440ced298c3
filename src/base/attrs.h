// Named values: owning them, declaring them, and checking a caller's against the declarations.
#pragma once

#include <keel/schema.h>

#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace keel {

// Reads values that are known to be there.
class AttrView {
 public:
  explicit AttrView(std::span<const keel_attr> items) : items_(items) {}

  [[nodiscard]] std::span<const keel_attr> items() const noexcept { return items_; }
  [[nodiscard]] const keel_attr* find(std::string_view name) const noexcept;
  [[nodiscard]] int64_t integer(std::string_view name) const { return at(name).integer; }
  [[nodiscard]] double real(std::string_view name) const { return at(name).real; }
  [[nodiscard]] std::string_view text(std::string_view name) const { return at(name).text; }
  [[nodiscard]] std::span<const int64_t> ints(std::string_view name) const { return {at(name).ints, at(name).count}; }

 private:
  [[nodiscard]] const keel_attr& at(std::string_view name) const;
  std::span<const keel_attr> items_;
};

// Owns its names, texts and lists, but not what a handle refers to.
class Attrs {
 public:
  void add(const keel_attr& attr);
  [[nodiscard]] std::span<const keel_attr> items() const noexcept { return items_; }
  [[nodiscard]] AttrView view() const noexcept { return AttrView(items_); }

 private:
  template <class T>
  const T* keep(const T* first, size_t count);

  std::vector<keel_attr> items_;
  std::vector<std::shared_ptr<const void>> storage_;
};

// Refuses a value that is malformed in itself. `argument` names the array that it came from.
void check_attr(const keel_attr& attr, std::string_view argument);

// One value for each of `specs`, in their order: the one given, or else the default. `owner` is for messages.
Attrs bind_attrs(std::span<const keel_attr_spec> specs, std::span<const keel_attr> given, std::string_view argument,
                 std::string_view owner);

namespace spec {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Range {
  double minimum = -kInfinity;
  double maximum = kInfinity;
};
inline constexpr Range kFinite{-std::numeric_limits<float>::max(), std::numeric_limits<float>::max()};
inline constexpr Range kNotNegative{0, kFinite.maximum};
inline constexpr Range kEvenNaN{kNaN, kNaN};

constexpr keel_attr_spec declare(keel_attr value, Range range, const char* doc, const char* choices = "") {
  return {value, choices, doc, range.minimum, range.maximum, 0};
}
constexpr keel_attr_spec integer(const char* name, int64_t preset, Range range, const char* doc) {
  return declare({.name = name, .kind = KEEL_ATTR_INT, .integer = preset}, range, doc);
}
constexpr keel_attr_spec flag(const char* name, bool preset, const char* doc) {
  return integer(name, preset ? 1 : 0, {0, 1}, doc);
}
constexpr keel_attr_spec real(const char* name, double preset, Range range, const char* doc) {
  return declare({.name = name, .kind = KEEL_ATTR_REAL, .real = preset}, range, doc);
}
constexpr keel_attr_spec text(const char* name, const char* preset, const char* choices, const char* doc) {
  return declare({.name = name, .kind = KEEL_ATTR_TEXT, .text = preset}, {}, doc, choices);
}
constexpr keel_attr_spec ints(const char* name, Range range, const char* doc) {
  return declare({.name = name, .kind = KEEL_ATTR_INTS}, range, doc);
}
constexpr keel_attr_spec required(keel_attr_spec attr) {
  attr.flags |= KEEL_ATTR_SPEC_REQUIRED;
  return attr;
}

}  // namespace spec
}  // namespace keel
