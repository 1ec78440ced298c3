// An operator that is made at run time, and so owns what its schema points to.
#pragma once

#include <deque>
#include <string>

#include "ops/operator.h"

namespace keel {

class OwnedOperator : public Operator {
 public:
  OwnedOperator(const char* name, const char* doc) : Operator{make_schema("", "", {}, {}, {})} {
    schema.name = keep(name);
    schema.doc = keep(doc);
  }
  OwnedOperator(const OwnedOperator&) = delete;
  OwnedOperator& operator=(const OwnedOperator&) = delete;

  // These copy the texts, and take NULL for an empty one.
  void add_input(const keel_port& port) { append(inputs_, copy_of(port), schema.inputs, schema.input_count); }
  void add_output(const keel_port& port) { append(outputs_, copy_of(port), schema.outputs, schema.output_count); }
  void add_attr(keel_attr_spec attr) {
    defaults_.add(attr.value);
    attr.value = defaults_.items().back();
    attr.choices = keep(attr.choices);
    attr.doc = keep(attr.doc);
    append(attrs_, attr, schema.attrs, schema.attr_count);
  }

  std::shared_ptr<const void> owner;  // Of whatever else it points to.

 private:
  template <class T>
  static void append(std::vector<T>& list, const T& item, const T*& first, size_t& count) {
    list.push_back(item);
    first = list.data();
    count = list.size();
  }
  const char* keep(const char* text) { return text && *text != '\0' ? texts_.emplace_back(text).c_str() : ""; }
  keel_port copy_of(keel_port port) {
    for (const char** text : {&port.name, &port.shape, &port.type_of, &port.may_alias, &port.doc}) *text = keep(*text);
    return port;
  }

  std::deque<std::string> texts_;
  std::vector<keel_port> inputs_;
  std::vector<keel_port> outputs_;
  std::vector<keel_attr_spec> attrs_;
  Attrs defaults_;
};

}  // namespace keel
