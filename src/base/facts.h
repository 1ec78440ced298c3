// A tree of named values. It is filled in by its maker, and never changes once it has been handed out.
#pragma once

#include <string>
#include <vector>

#include "base/attrs.h"
#include "base/object.h"

namespace keel {

class Facts final : public Object {
 public:
  static constexpr Kind kKind = Kind::facts;
  Facts() noexcept : Object(kKind) {}

  void add(const keel_attr& attr) { entries_.add(attr); }
  void add_int(const char* name, int64_t value) { add({.name = name, .kind = KEEL_ATTR_INT, .integer = value}); }
  void add_text(const char* name, const std::string& text) {
    add({.name = name, .kind = KEEL_ATTR_TEXT, .text = text.c_str()});
  }
  Facts& add_group(const char* name) {
    Facts& group = *groups_.emplace_back(make<Facts>());
    add({.name = name, .kind = KEEL_ATTR_HANDLE, .handle = static_cast<Object*>(&group)});
    return group;
  }

  [[nodiscard]] const Attrs& entries() const noexcept { return entries_; }

 private:
  Attrs entries_;
  std::vector<Ref<Facts>> groups_;
};

}  // namespace keel
