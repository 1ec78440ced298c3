#include "ops/signature.h"

#include <algorithm>

#include "base/float_mode.h"
#include "base/parsing.h"

namespace keel {
namespace {

constexpr std::string_view kEllipsis = "...";

bool shapes_agree(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::equal(a, b, sizes_agree);
}

std::string shape_text(std::span<const int64_t> shape) {
  const std::string text = describe(make_type(KEEL_F32, shape));
  return text.substr(text.find('['));
}

}  // namespace

Type without_symbol(Type type) {
  for (int64_t& size : type.shape) size = std::max(size, kOpenSize);
  return type;
}

bool types_agree(const Type& a, const Type& b) { return a.dtype == b.dtype && shapes_agree(dims(a), dims(b)); }

Signature::Signature(const Operator& op, std::span<const keel_attr> attrs, std::span<const Type> inputs,
                     std::span<Type> outputs, Ranks ranks)
    : op_(op), attrs_(attrs), inputs_(inputs), outputs_(outputs), ranks_(ranks) {}

void Signature::infer() {
  const DefaultFloatMode mode;  // Rules compare attributes, which may be NaN.
  const keel_schema& schema = op_.schema;
  for (size_t i = 0; i < schema.input_count; ++i) check(schema.inputs[i], inputs_[i]);
  for (size_t i = 0; i < schema.output_count; ++i) {
    if (schema.outputs[i].flags & KEEL_PORT_IN_PLACE) check(schema.outputs[i], outputs_[i]);
  }
  for (size_t i = 0; i < schema.output_count; ++i) {
    if (!(schema.outputs[i].flags & KEEL_PORT_IN_PLACE)) outputs_[i] = build(schema.outputs[i]);
  }
  if (op_.rule) op_.rule(*this);
}

void Signature::check_present_inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (present(inputs_[i])) check(op_.schema.inputs[i], inputs_[i]);
  }
}

void Signature::check(const keel_port& port, const Type& type) {
  if (!present(type)) {
    if (port.flags & KEEL_PORT_OPTIONAL) return;
    const bool in_place = (port.flags & KEEL_PORT_IN_PLACE) != 0;
    refuse("'{}' is required among the {}, and is absent", port.name, in_place ? "outputs" : "inputs");
  }
  if (!is_in(port.dtypes, type.dtype)) {
    refuse("'{}': expected {}, got {}", port.name, dtype_names(port.dtypes), describe(type));
  }
  if (*port.type_of != '\0' && has(port.type_of) && type.dtype != in(port.type_of).dtype) {
    refuse("'{}': expected {} like '{}', got {}", port.name, dtype_name(in(port.type_of).dtype), port.type_of,
           describe(type));
  }
  if (std::string_view(port.shape) != "*") match(port, type);
}

void Signature::match(const keel_port& port, const Type& type) {
  const auto mismatch = [&](const std::string& detail) {
    refuse("'{}': expected the shape [{}]{}, got {}", port.name, port.shape, detail, describe(type));
  };
  const std::vector<std::string_view> axes = split(port.shape);
  const bool elastic = std::ranges::find(axes, kEllipsis) != axes.end();
  const int64_t spare = type.rank - (std::ssize(axes) - (elastic ? 1 : 0));
  if (spare < 0 || (spare > 0 && !elastic)) mismatch("");

  const int64_t* size = type.shape;
  for (const std::string_view axis : axes) {
    if (axis == kEllipsis) {
      const std::span run(size, spare);
      size += spare;
      if (!ellipsis_port_) {
        ellipsis_ = run;
        ellipsis_port_ = port.name;
      } else if (!shapes_agree(run, ellipsis_)) {
        mismatch(format(" with ... = {} as in '{}'", shape_text(ellipsis_), ellipsis_port_));
      }
      continue;
    }
    const int64_t given = *size++;
    if (const std::optional<int64_t> fixed = parse_integer(axis)) {
      if (!sizes_agree(*fixed, given)) mismatch("");
    } else if (axis != "?") {
      Binding& bound = sizes_.try_emplace(axis, Binding{given, port.name}).first->second;
      if (!sizes_agree(bound.size, given)) mismatch(format(" with {} = {} as in '{}'", axis, bound.size, bound.port));
      if (bound.size < 0 && given >= 0) bound = {given, port.name};
    }
  }
}

Type Signature::build(const keel_port& port) const {
  const keel_dtype dtype = *port.type_of != '\0' ? in(port.type_of).dtype : std::countr_zero(port.dtypes);
  if (dtype == KEEL_DTYPE_NONE || std::string_view(port.shape) == "*") return {.dtype = dtype};
  std::vector<int64_t> shape;
  for (const std::string_view axis : split(port.shape)) {
    if (axis == kEllipsis) {
      shape.insert(shape.end(), ellipsis_.begin(), ellipsis_.end());
    } else {
      shape.push_back(parse_integer(axis).value_or(size(axis)));
    }
  }
  return make_type(dtype, shape);
}

const Type& Signature::in(std::string_view port) const {
  const size_t index = index_of(inputs_of(op_.schema), port);
  if (index == inputs_.size()) fail(KEEL_INTERNAL, "there is no input '{}'", port);
  return inputs_[index];
}

Type& Signature::out(std::string_view port) const {
  const size_t index = index_of(outputs_of(op_.schema), port);
  if (index == outputs_.size()) fail(KEEL_INTERNAL, "there is no output '{}'", port);
  return outputs_[index];
}

int64_t Signature::size(std::string_view name) const {
  const auto found = sizes_.find(name);
  return found == sizes_.end() ? kOpenSize : found->second.size;
}

keel_dtype Signature::chosen_dtype(keel_dtype otherwise) const {
  const std::string_view name = attrs().text("dtype");
  return name.empty() ? otherwise : dtype_named(name);
}

void Signature::expect_shape(std::string_view port, std::span<const int64_t> shape) const {
  if (has(port) && !shapes_agree(dims(in(port)), shape)) {
    refuse("'{}': expected the shape {}, got {}", port, shape_text(shape), describe(in(port)));
  }
}

void Signature::expect_broadcast(std::string_view port, std::span<const int64_t> shape) const {
  if (!has(port)) return;
  const std::span<const int64_t> given = dims(in(port));
  const auto stretches = [](int64_t from, int64_t to) { return from == 1 || sizes_agree(from, to); };
  if (given.size() > shape.size() || !std::ranges::equal(given, shape.last(given.size()), stretches)) {
    refuse("'{}': expected a shape that broadcasts to {}, got {}", port, shape_text(shape), describe(in(port)));
  }
}

Type Signature::broadcast_with(Type type, std::string_view port) const {
  if (!has(port)) return type;
  const Type& other = in(port);
  Type result{.dtype = type.dtype, .rank = std::max(type.rank, other.rank)};
  for (int32_t back = 1; back <= result.rank; ++back) {
    const int64_t a = back <= type.rank ? type.shape[type.rank - back] : 1;
    const int64_t b = back <= other.rank ? other.shape[other.rank - back] : 1;
    int64_t& size = result.shape[result.rank - back];
    if (a == b || a == 1 || b == 1) {
      size = a == 1 ? b : a;
    } else if (a < 0 || b < 0) {
      size = std::max({a, b, kOpenSize});  // Either of two symbols might turn out to be 1.
    } else {
      refuse("'{}': expected a shape that broadcasts with {}, got {}", port, shape_text(dims(type)), describe(other));
    }
  }
  return result;
}

}  // namespace keel
