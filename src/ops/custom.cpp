#include "ops/custom.h"

#include <algorithm>
#include <set>

#include "base/callback.h"
#include "base/descriptor.h"
#include "base/float_mode.h"
#include "base/parsing.h"
#include "ops/signature.h"

namespace keel {
namespace {

constexpr size_t kMostPorts = 256;

const char* or_empty(const char* text) { return text ? text : ""; }

keel_custom_op checked_definition(const keel_custom_op& given) {
  const keel_custom_op op = read_descriptor(given, KEEL_SIZE_THROUGH(keel_custom_op, release), "keel_custom_op");
  if (op.flags & ~uint64_t{KEEL_CUSTOM_STRIDED}) refuse("flags: expected KEEL_CUSTOM_ flags, got {:#x}", op.flags);
  if (!op.schema || !op.plan || !op.run_tile) {
    refuse("{}: expected a pointer, got NULL", !op.schema ? "schema" : (op.plan ? "run_tile" : "plan"));
  }
  return op;
}

keel_schema checked_schema(const keel_schema& given) {
  const keel_schema schema = read_descriptor(given, KEEL_SIZE_THROUGH(keel_schema, flags), "keel_schema");
  const std::string_view name = or_empty(schema.name);
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos || !is_identifier(name.substr(0, dot)) || !is_identifier(name.substr(dot + 1))) {
    refuse("name: expected two identifiers joined by a dot, such as 'acme.swish', got '{}'", name);
  }
  const auto check_list = [](const char* list, const void* first, size_t count, size_t most) {
    if (count > most) fail(KEEL_LIMIT_EXCEEDED, "{}: expected at most {}, got {}", list, most, count);
    if (count > 0 && !first) refuse("{}: expected {} entries, got NULL", list, count);
  };
  check_list("inputs", schema.inputs, schema.input_count, kMostPorts);
  check_list("outputs", schema.outputs, schema.output_count, kMostPorts);
  check_list("attrs", schema.attrs, schema.attr_count, KEEL_MAX_ATTRS);
  if (schema.flags != 0) refuse("flags: expected none in the schema, got {:#x}", schema.flags);
  if (schema.output_count == 0) refuse("outputs: expected at least one");
  return schema;
}

// Checks the parts of a schema in order, each against those before it.
class SchemaCheck {
 public:
  SchemaCheck(const keel_schema& schema, bool has_rule) : schema_(schema), has_rule_(has_rule) {}

  void port(const keel_port& port, bool is_output, bool is_last) {
    name(port.name);
    explain([&] { return format("'{}'", port.name); },
            [&] {
              flags(port, is_output, is_last);
              const bool inferred = is_output && !(port.flags & KEEL_PORT_IN_PLACE);
              shape(port, inferred);
              relations(port, is_output, inferred);
            });
  }

  keel_attr_spec attr(keel_attr_spec spec) {
    name(spec.value.name);
    if (spec.value.kind == KEEL_ATTR_TEXT) spec.value.text = or_empty(spec.value.text);
    check_attr(spec.value, "attrs");
    if (spec.value.kind == KEEL_ATTR_HANDLE) refuse("'{}': an attribute cannot be a handle", spec.value.name);
    if (spec.flags & ~uint64_t{KEEL_ATTR_SPEC_REQUIRED}) {
      refuse("'{}': expected KEEL_ATTR_SPEC_REQUIRED or 0 as flags, got {:#x}", spec.value.name, spec.flags);
    }
    const DefaultFloatMode mode;
    if (spec.minimum == 0 && spec.maximum == 0) spec.minimum = -(spec.maximum = spec::kInfinity);
    spec.choices = or_empty(spec.choices);
    if (!(spec.flags & KEEL_ATTR_SPEC_REQUIRED)) bind_attrs({&spec, 1}, {&spec.value, 1}, "its default", schema_.name);
    return spec;
  }

 private:
  void name(const char* text) {
    if (!is_identifier(or_empty(text))) {
      refuse("expected each port and attribute to be named by an identifier, got '{}'", or_empty(text));
    }
    if (!names_.emplace(text).second) refuse("'{}' names two ports or attributes", text);
  }

  static void flags(const keel_port& port, bool is_output, bool is_last) {
    if (port.dtypes == 0 || (port.dtypes & ~kAnyType)) {
      refuse("dtypes: expected some KEEL_DTYPE_BIT()s, got {:#x}", port.dtypes);
    }
    const uint64_t allowed = KEEL_PORT_OPTIONAL | KEEL_PORT_VARIADIC | (is_output ? KEEL_PORT_IN_PLACE : 0);
    if (port.flags & ~allowed) refuse("flags: expected KEEL_PORT_ flags for its side, got {:#x}", port.flags);
    if ((port.flags & KEEL_PORT_VARIADIC) && (!is_last || (port.flags & KEEL_PORT_OPTIONAL))) {
      refuse("flags: a variadic port must come last, and cannot be optional");
    }
  }

  void shape(const keel_port& port, bool inferred) {
    if (!port.shape) refuse("shape: expected a pattern, got NULL");
    const std::vector<std::string_view> axes = split(port.shape);
    if (axes.size() > KEEL_MAX_RANK || std::ranges::count(axes, "...") > 1) {
      refuse("shape: expected at most {} axes and one '...', got '{}'", KEEL_MAX_RANK, port.shape);
    }
    for (const std::string_view axis : axes) {
      if (parse_integer(axis).value_or(-1) >= 0) continue;
      const bool named = axis == "..." || is_identifier(axis);
      if (!named && axis != "?" && std::string_view(port.shape) != "*") {
        refuse("shape: expected sizes, names, '?' or '...', or '*' alone, got '{}'", port.shape);
      }
      if (named && !inferred) sizes_.insert(axis);
      if (inferred && !has_rule_ && !sizes_.contains(axis)) {
        refuse("shape: no input gives '{}', and there is no shape rule", axis);
      }
    }
  }

  void relations(const keel_port& port, bool is_output, bool inferred) const {
    const std::span<const keel_port> inputs = inputs_of(schema_);
    const auto input = [&](std::string_view wanted) {
      return std::ranges::find(inputs, wanted, [](const keel_port& one) { return or_empty(one.name); });
    };
    const std::string_view type_of = or_empty(port.type_of);
    if (!type_of.empty() && input(type_of) == inputs.end()) refuse("type_of: there is no input '{}'", type_of);
    if (inferred && type_of.empty() && !has_rule_ && !std::has_single_bit(port.dtypes)) {
      refuse("type_of: it has several types, and neither an input nor a shape rule chooses one");
    }
    for (const std::string_view alias : split(or_empty(port.may_alias))) {
      if (!is_output || input(alias) == inputs.end() || (input(alias)->flags & KEEL_PORT_VARIADIC)) {
        refuse("may_alias: expected an output to name inputs that are not variadic, got '{}'", alias);
      }
    }
  }

  const keel_schema& schema_;
  bool has_rule_;
  std::set<std::string_view> names_;
  std::set<std::string_view> sizes_;
};

// A graph's symbols are Keel's own business, so the rule sees each as -1.
std::vector<Type> without_symbols(std::span<const Type> types) {
  std::vector<Type> plain(types.size());
  std::ranges::transform(types, plain.begin(), without_symbol);
  return plain;
}

void call_shape_rule(Signature& s) {
  const keel_custom_op& op = *s.op().custom;
  const std::vector<Type> inputs = without_symbols(s.inputs());
  std::vector<Type> outputs = without_symbols(s.outputs());
  const keel_shape_args args{sizeof args,   op.user,       fail_callback, &s.schema(), s.attrs().items().data(),
                             inputs.data(), outputs.data()};
  if (op.shape_rule) call_back([&] { return op.shape_rule(&args); });

  for (size_t i = 0; i < outputs.size(); ++i) {
    const keel_port& port = s.schema().outputs[i];
    const Type& given = outputs[i];
    Type& result = s.outputs()[i];
    if (port.flags & KEEL_PORT_IN_PLACE) continue;
    if (!present(given) && (port.flags & KEEL_PORT_OPTIONAL)) {
      result = {};
      continue;
    }
    if (!is_dtype(given.dtype) || !is_in(port.dtypes, given.dtype) || given.rank < 0 || given.rank > KEEL_MAX_RANK) {
      refuse("'{}': expected to infer {} with at most {} axes, got {} with {}", port.name, dtype_names(port.dtypes),
             KEEL_MAX_RANK, dtype_name(given.dtype), given.rank);
    }
    const Type type = without_symbol(make_type(given.dtype, dims(given)));
    const Type before = std::exchange(result, type);
    for (int32_t axis = 0; axis < type.rank && type.rank == before.rank; ++axis) {
      if (type.shape[axis] == kOpenSize) result.shape[axis] = std::min(before.shape[axis], kOpenSize);
    }
  }
}

}  // namespace

CustomOperator::CustomOperator(const keel_custom_op& given)
    : CustomOperator(checked_definition(given), checked_schema(*checked_definition(given).schema)) {}

CustomOperator::CustomOperator(const keel_custom_op& definition, const keel_schema& given)
    : OwnedOperator(given.name, given.doc), definition_(definition) {
  SchemaCheck check(given, definition.shape_rule != nullptr);
  explain([&] { return given.name; },
          [&] {
            for (const keel_port& port : inputs_of(given)) {
              check.port(port, false, &port == &inputs_of(given).back());
              add_input(port);
            }
            for (const keel_port& port : outputs_of(given)) {
              check.port(port, true, &port == &outputs_of(given).back());
              add_output(port);
            }
            for (const keel_attr_spec& spec : attrs_of(given)) add_attr(check.attr(spec));
          });
  schema.since = given.since;
  definition_.size = sizeof definition_;
  definition_.schema = &schema;
  custom = &definition_;
  rule = call_shape_rule;
}

}  // namespace keel
