// Text, named values, facts and schemas, between their C and Python forms.
#pragma once

#include <list>
#include <vector>

#include "handle.h"

namespace keel::python {

// The UTF-8 of `text`, which owns it. Refuses a NUL, at which C would cut it short.
const char* c_text(const nb::str& text);

// Paths and vendors' messages need not be UTF-8.
nb::str python_text(const char* text);

// An array of keel_attr that borrows from a dict of int, float, str, bytes, list of int or float, Tensor or Group.
// A tuple is a list of reals, even if it is empty.
class Attrs {
 public:
  explicit Attrs(const nb::dict& values);

  [[nodiscard]] const keel_attr* data() const { return attrs_.data(); }
  [[nodiscard]] size_t size() const { return attrs_.size(); }

 private:
  std::vector<keel_attr> attrs_;
  std::list<std::vector<int64_t>> ints_;
  std::list<std::vector<double>> reals_;
};

nb::object to_python(const keel_attr& attr);
nb::dict to_python(keel_facts* facts);
nb::dict to_python(const keel_schema& schema);

template <typename Function, typename... Args>
nb::dict facts_from(Function function, Args... args) {
  return to_python(Facts::from(function, args...).get());
}

// (dtype, shape)
nb::tuple to_python(const keel_tensor_type& type);

template <typename Number>
nb::tuple to_python(const Number* numbers, size_t count) {
  nb::list items;
  for (size_t i = 0; i < count; ++i) items.append(numbers[i]);
  return nb::tuple(items);
}

}  // namespace keel::python
