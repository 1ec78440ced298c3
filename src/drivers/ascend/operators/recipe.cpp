#include "drivers/ascend/operators/recipe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "drivers/ascend/operators/algebra.h"
#include "drivers/ascend/operators/node.h"

namespace keel::ascend::nn {
namespace {

constexpr int32_t kMostAxes = 8;
constexpr int64_t kTemporaryAlignment = 512;
// CANN asks this of whoever divides a block of its memory among tensors.
constexpr int64_t kTemporaryPadding = 32;
// Each takes about a kilobyte.
constexpr size_t kMostSteps = 1 << 18;

// Drops the axes of size 1, and joins neighbours that every one of the layouts runs through as one.
void merge_axes(std::vector<Layout>& layouts) {
  const Type type = layouts[0].type;
  int32_t rank = 0;
  for (int32_t axis = 0; axis < type.rank; ++axis) {
    const int64_t size = type.shape[axis];
    if (size == 1) continue;
    const bool joins = rank > 0 && std::ranges::all_of(layouts, [&](const Layout& layout) {
                         return layout.strides[rank - 1] == layout.strides[axis] * size;
                       });
    if (!joins) ++rank;
    for (Layout& layout : layouts) {
      layout.type.shape[rank - 1] = joins ? layout.type.shape[rank - 1] * size : size;
      layout.strides[rank - 1] = layout.strides[axis];
    }
  }
  for (Layout& layout : layouts) layout.type.rank = rank;
}

// aclnn would write out the repeats of a stride of 0, and broadcasts a size of 1 for nothing.
void leave_repeats_to_broadcasting(std::span<Layout> inputs) {
  for (int32_t axis = 0; !inputs.empty() && axis < inputs[0].type.rank; ++axis) {
    const bool one_is_whole = std::ranges::any_of(inputs, [&](const Layout& in) { return in.strides[axis] != 0; });
    for (Layout& input : inputs.subspan(one_is_whole ? 0 : 1)) {
      if (input.strides[axis] == 0) input.type.shape[axis] = 1;
    }
  }
}

// With one more axis, which runs through the bytes of an element.
Tensor as_bytes(const Tensor& tensor) {
  const int64_t width = dtype_size(tensor.dtype());
  Shape shape = tensor.shape();
  std::erase(shape, 1);
  Operand bytes = tensor.reshape(shape).reinterpret(KEEL_U8).operand();
  shape.push_back(width);
  bytes.layout.type = make_type(KEEL_U8, shape);
  bytes.layout.strides[shape.size() - 1] = 1;
  bytes.misaligned = false;
  return {tensor.recipe(), bytes};
}

bool runs_backwards(const Tensor& tensor, int32_t axis) {
  return tensor.size(axis) > 1 && tensor.layout().strides[axis] < 0;
}

Tensor backwards(const Tensor& tensor, int32_t axis) { return tensor.slice(axis, -1, INT64_MIN / 2, -1); }

}  // namespace

Tensor::Tensor(Recipe& recipe, const Operand& operand, std::shared_ptr<void> lease)
    : recipe_(&recipe), operand_(operand), lease_(std::move(lease)) {}

// Out of line, since the mappings copy tensors everywhere and would take long to compile.
Tensor::Tensor(const Tensor&) = default;
Tensor::Tensor(Tensor&&) noexcept = default;
Tensor& Tensor::operator=(const Tensor&) = default;
Tensor& Tensor::operator=(Tensor&&) noexcept = default;
Tensor::~Tensor() = default;

int64_t Tensor::count(int32_t first, int32_t end) const { return product(dims(type()).subspan(first, end - first)); }

Shape Tensor::shape() const { return {type().shape, type().shape + rank()}; }

Tensor Tensor::view(const Layout& layout, int64_t bytes_on) const {
  Tensor result = *this;
  result.operand_.layout = layout;
  result.operand_.offset += bytes_on;
  return result;
}

Tensor Tensor::slice(int32_t axis, int64_t start, int64_t end, int64_t step) const {
  if (!*this) return {};
  const View part = keel::slice(layout(), {axis, start, end, step});
  return view(part.layout, part.offset);
}

Tensor Tensor::pick(int32_t axis, int64_t index) const {
  if (!*this) return {};
  Shape rest = shape();
  rest.erase(rest.begin() + resolve_axis(axis, rank()));
  return slice(axis, index, index + 1).reshape(rest);
}

Tensor Tensor::permute(const Shape& axes) const { return *this ? view(keel::permute(layout(), axes)) : Tensor(); }

Tensor Tensor::transposed() const {
  Shape axes(rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[rank() - 1], axes[rank() - 2]);
  return permute(axes);
}

Tensor Tensor::broadcast(const Shape& shape) const { return *this ? view(keel::broadcast(layout(), shape)) : Tensor(); }

Tensor Tensor::reinterpret(keel_dtype narrower) const {
  Layout changed = layout();
  changed.type.dtype = narrower;
  for (int64_t& stride : std::span(changed.strides, rank())) stride *= dtype_size(dtype()) / dtype_size(narrower);
  return view(changed);
}

Tensor Tensor::reshape(const Shape& shape) const {
  if (!*this) return {};
  const Type target = reshaped_type(type(), shape);
  const std::optional<Layout> same = keel::reshape(layout(), target);
  return same ? view(*same) : dense().view(dense_layout(target));
}

Tensor Tensor::around(int64_t axis) const {
  const int32_t at = resolve_axis(axis, rank());
  return reshape({count(0, at), size(at), count(at + 1, rank())});
}

Tensor Tensor::dense() const {
  if (is_dense(layout())) return *this;
  Tensor copy = recipe_->temporary(dtype(), shape());
  recipe_->map(Call::InplaceCopy, {*this}, {}, copy);
  return copy;
}

bool Tensor::is_describable() const {
  for (int32_t axis = 0; axis < rank(); ++axis) {
    if (runs_backwards(*this, axis)) return false;
  }
  return !operand_.misaligned;
}

Tensor Tensor::describable() const {
  if (is_describable()) return *this;
  for (int32_t axis = 0; axis < rank(); ++axis) {
    if (runs_backwards(*this, axis)) return flip(backwards(*this, axis).describable(), axis);
  }
  Tensor copy = recipe_->temporary(dtype(), shape());
  recipe_->map(Call::InplaceCopy, {as_bytes(*this)}, {}, as_bytes(copy));
  return copy;
}

Tensor Recipe::temporary(keel_dtype dtype, const Shape& shape) {
  const Type type = make_type(dtype, shape);
  check_type(type);
  const int64_t bytes = round_up(dense_bytes(type) + kTemporaryPadding, kTemporaryAlignment);
  int64_t start = 0;
  for (const auto& [taken, end] : taken_) {
    if (start + bytes <= taken) break;
    start = end;
  }
  taken_[start] = start + bytes;
  const std::shared_ptr<void> lease(this, [this, start](void*) { taken_.erase(start); });
  return {*this, {.layout = dense_layout(type), .buffer = kTemporary, .offset = start}, lease};
}

Tensor Recipe::upload(std::span<const float> values) { return upload(KEEL_F32, std::as_bytes(values)); }
Tensor Recipe::upload(std::span<const int64_t> values) { return upload(KEEL_I64, std::as_bytes(values)); }

Tensor Recipe::upload(keel_dtype dtype, std::span<const std::byte> bytes) {
  Tensor result = temporary(dtype, {std::ssize(bytes) / dtype_size(dtype)});
  if (bytes.empty()) return result;
  add({.kind = Step::Kind::upload, .arguments = {result.operand()}, .uploaded = {bytes.begin(), bytes.end()}});
  return result;
}

void Recipe::add(Step step) {
  if (steps_.size() == kMostSteps) fail(KEEL_UNSUPPORTED, "it would take more than {} calls of aclnn", kMostSteps);
  steps_.push_back(std::move(step));
}

void Recipe::call(Call call, std::vector<Argument> arguments, size_t result) {
  if (element_count(std::get<Operand>(arguments[result]).layout.type) == 0) return;
  if (!available_[static_cast<size_t>(call)]) fail(KEEL_UNSUPPORTED, "this CANN lacks {}", name_of(call));
  add({.call = call, .arguments = std::move(arguments), .result = result});
}

void Recipe::exchange(const Tensor& sent, const Tensor& received) {
  add({.kind = Step::Kind::collective, .arguments = {sent.operand(), received.operand()}, .result = 1});
}

void Recipe::map(Call call, std::vector<Tensor> inputs, const std::vector<Argument>& settings, const Tensor& result) {
  if (result.count() == 0) return;
  std::vector<Layout> layouts{result.layout()};
  for (const Tensor& input : inputs) layouts.push_back(broadcast(input.layout(), dims(result.type())));
  merge_axes(layouts);
  const Tensor merged = result.view(layouts[0]);

  if (merged.rank() > kMostAxes) {
    for (int64_t index = 0; index < merged.size(0); ++index) {
      std::vector<Tensor> parts(inputs.size());
      for (size_t i = 0; i < parts.size(); ++i) parts[i] = inputs[i].view(layouts[i + 1]).pick(0, index);
      map(call, std::move(parts), settings, merged.pick(0, index));
    }
    return;
  }

  leave_repeats_to_broadcasting(std::span(layouts).subspan(1));
  std::vector<Argument> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = inputs[i].view(layouts[i + 1]).operand();
  arguments.insert(arguments.end(), settings.begin(), settings.end());
  const size_t place = call == Call::InplaceCopy || call == Call::InplaceFillScalar ? 0 : arguments.size();
  arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(place), merged.operand());
  this->call(call, std::move(arguments), place);
  steps_.back().kind = Step::Kind::elementwise;
}

void Recipe::store(const Tensor& target, Tensor value) {
  if (!target || target.count() == 0) return;
  value = cast(value, target.dtype());
  if (redirect_last_step(target, value)) return;
  value = value.count() == target.count() ? value.reshape(target.shape()) : value.broadcast(target.shape());

  Tensor forwards = target;
  for (int32_t axis = 0; axis < target.rank(); ++axis) {
    if (!runs_backwards(target, axis)) continue;
    forwards = backwards(forwards, axis);
    value = flip(value, axis);
  }
  if (target.operand().misaligned) return map(Call::InplaceCopy, {as_bytes(value)}, {}, as_bytes(forwards));
  map(Call::InplaceCopy, {value}, {}, forwards);
}

// Saves a copy, where the last step made all of `value` and nothing else will read it.
bool Recipe::redirect_last_step(const Tensor& target, const Tensor& value) {
  if (steps_.empty() || !value.is_last_view() || !is_dense(value.layout()) || value.count() != target.count()) {
    return false;
  }
  Step& step = steps_.back();
  auto& made = std::get<Operand>(step.arguments[step.result]);
  const Operand& wanted = target.operand();
  if (made.buffer != kTemporary || made.offset != value.operand().offset || !is_dense(made.layout) ||
      dense_bytes(made.layout.type) != dense_bytes(value.type()) || !is_dense(wanted.layout) || wanted.misaligned ||
      step.kind == Step::Kind::upload) {
    return false;
  }
  const bool elementwise = step.kind == Step::Kind::elementwise;
  const auto is_in_the_way = [&](const Argument& argument) {
    const Operand* const read = std::get_if<Operand>(&argument);
    if (!read || read == &made || !present(read->layout.type)) return false;
    if (read->buffer != wanted.buffer) {
      // Two ports may be one tensor, which only a launch knows.
      return !elementwise && read->buffer > 0 && wanted.buffer > 0 &&
             dense_bytes(read->layout.type) == dense_bytes(wanted.layout.type);
    }
    if (elementwise && read->offset == wanted.offset && same_elements(read->layout, made.layout)) return false;
    return overlap(wanted.layout, read->layout, read->offset - wanted.offset);
  };
  if (step.call == Call::InplaceIndexCopy || std::ranges::any_of(step.arguments, is_in_the_way)) return false;
  made.buffer = wanted.buffer;
  made.offset = wanted.offset;
  return true;
}

int64_t Recipe::temporary_bytes() const {
  int64_t most = 0;
  for (const Step& step : steps_) {
    for (const Argument& argument : step.arguments) {
      const Operand* const operand = std::get_if<Operand>(&argument);
      if (operand && operand->buffer == kTemporary)
        most = std::max(most, operand->offset + extent(operand->layout).high);
    }
  }
  return round_up(most, kTemporaryAlignment);
}

}  // namespace keel::ascend::nn

#include "drivers/ascend/operators/algebra.inc"
#include "drivers/ascend/operators/node.inc"
