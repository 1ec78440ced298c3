#include "values.h"

#include <nanobind/stl/vector.h>

#include <cstring>
#include <span>

namespace keel::python {
namespace {

nb::list describe_ports(std::span<const keel_port> ports) {
  nb::list described;
  for (const keel_port& port : ports) {
    described.append(
        nb::make_tuple(port.name, port.shape, port.type_of, port.may_alias, port.doc, port.dtypes, port.flags));
  }
  return described;
}

nb::list describe_attrs(std::span<const keel_attr_spec> specs) {
  nb::list described;
  for (const keel_attr_spec& spec : specs) {
    described.append(nb::make_tuple(spec.value.name, spec.value.kind, to_python(spec.value), spec.choices, spec.doc,
                                    spec.minimum, spec.maximum, spec.flags));
  }
  return described;
}

}  // namespace

const char* c_text(const nb::str& text) {
  Py_ssize_t size = 0;
  const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (utf8 == nullptr) throw nb::python_error();
  if (std::strlen(utf8) != static_cast<size_t>(size)) {
    throw Failure(KEEL_INVALID_ARGUMENT, std::string(nb::repr(text).c_str()) + " holds a NUL character");
  }
  return utf8;
}

nb::str python_text(const char* text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

Attrs::Attrs(const nb::dict& values) {
  for (const auto [name, value] : values) {
    keel_attr& attr = attrs_.emplace_back();
    attr.name = c_text(nb::borrow<nb::str>(name));
    if (nb::isinstance<nb::int_>(value)) {
      attr.kind = KEEL_ATTR_INT;
      attr.integer = nb::cast<int64_t>(value);
    } else if (nb::isinstance<nb::float_>(value)) {
      attr.kind = KEEL_ATTR_REAL;
      attr.real = nb::cast<double>(value);
    } else if (nb::isinstance<nb::str>(value)) {
      attr.kind = KEEL_ATTR_TEXT;
      attr.text = c_text(nb::borrow<nb::str>(value));
    } else if (nb::isinstance<nb::bytes>(value)) {  // A path.
      attr.kind = KEEL_ATTR_TEXT;
      attr.text = nb::borrow<nb::bytes>(value).c_str();
    } else if (nb::isinstance<Tensor>(value)) {
      attr.kind = KEEL_ATTR_HANDLE;
      attr.handle = nb::cast<const Tensor&>(value).get();
    } else if (nb::isinstance<Group>(value)) {
      attr.kind = KEEL_ATTR_HANDLE;
      attr.handle = nb::cast<const Group&>(value).get();
    } else if (std::vector<int64_t> ints;
               !nb::isinstance<nb::tuple>(value) && nb::try_cast(value, ints, /*convert=*/false)) {
      attr.kind = KEEL_ATTR_INTS;
      attr.count = ints.size();
      attr.ints = ints_.emplace_back(std::move(ints)).data();
    } else {
      attr.kind = KEEL_ATTR_REALS;
      attr.reals = reals_.emplace_back(nb::cast<std::vector<double>>(value)).data();
      attr.count = reals_.back().size();
    }
  }
}

nb::object to_python(const keel_attr& attr) {
  switch (attr.kind) {
    case KEEL_ATTR_INT:
      return nb::int_(attr.integer);
    case KEEL_ATTR_REAL:
      return nb::float_(attr.real);
    case KEEL_ATTR_TEXT:
      return python_text(attr.text == nullptr ? "" : attr.text);
    case KEEL_ATTR_INTS:
      return to_python(attr.ints, attr.count);
    case KEEL_ATTR_REALS:
      return to_python(attr.reals, attr.count);
    default:
      return nb::none();
  }
}

nb::dict to_python(keel_facts* facts) {
  const keel_attr* entries = nullptr;
  size_t count = 0;
  check(keel_facts_entries(facts, &entries, &count));
  nb::dict described;
  for (const keel_attr& entry : std::span(entries, count)) {
    const bool nested = entry.kind == KEEL_ATTR_HANDLE;
    described[python_text(entry.name)] = nested ? to_python(static_cast<keel_facts*>(entry.handle)) : to_python(entry);
  }
  return described;
}

nb::dict to_python(const keel_schema& schema) {
  nb::dict described;
  described["name"] = schema.name;
  described["doc"] = schema.doc;
  described["since"] = schema.since;
  described["collective"] = (schema.flags & KEEL_SCHEMA_COLLECTIVE) != 0;
  described["inputs"] = describe_ports({schema.inputs, schema.input_count});
  described["outputs"] = describe_ports({schema.outputs, schema.output_count});
  described["attrs"] = describe_attrs({schema.attrs, schema.attr_count});
  return described;
}

nb::tuple to_python(const keel_tensor_type& type) {
  return nb::make_tuple(type.dtype, to_python(type.shape, type.dtype == KEEL_DTYPE_NONE ? 0 : type.rank));
}

}  // namespace keel::python
