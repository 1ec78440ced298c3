// Part of recipe.cpp: what node.h declares, but for the mappings.
namespace keel::ascend::nn {
namespace {

template <class T>
T element(std::span<const std::byte> bytes, int64_t index) {
  T value;
  std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
  return value;
}

float from_f16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const float special = fraction ? NAN : INFINITY;
  const float size = exponent == 31 ? special
                     : exponent     ? std::ldexp(static_cast<float>(1024 + fraction), exponent - 25)
                                    : std::ldexp(static_cast<float>(fraction), -24);
  return bits >> 15 ? -size : size;
}

}  // namespace

int64_t Integers::at(int64_t index, int64_t least, int64_t greatest) const {
  if (values_.empty()) return greatest;
  const int64_t value = values_[index];
  if (value < least || value > greatest) {
    const std::string range = least == INT64_MIN ? format("at most {}", greatest) : format("{} to {}", least, greatest);
    fail(KEEL_OUT_OF_RANGE, "'{}': expected {}, got {} in element {}", port_, range, value, index);
  }
  return value;
}

std::vector<int64_t> Integers::all(int64_t least, int64_t greatest) const {
  std::vector<int64_t> checked(count_);
  for (int64_t i = 0; i < count_; ++i) checked[i] = at(i, least, greatest);
  return checked;
}

std::vector<Run> Integers::end_to_end(int64_t total) const {
  std::vector<Run> runs(count_);
  int64_t first = 0;
  for (int64_t i = 0; i < count_; first += runs[i++].count) runs[i] = {first, at(i, 0, total - first)};
  if (first != total) fail(KEEL_OUT_OF_RANGE, "'{}': expected lengths that sum to {}, got {}", port_, total, first);
  return runs;
}

std::vector<Run> Integers::between(int64_t total) const {
  std::vector<Run> runs(count_ - 1);
  int64_t first = values_.empty() ? 0 : at(0, 0, total);
  for (int64_t i = 1; i < count_; first += runs[i++ - 1].count) runs[i - 1] = {first, at(i, first, total) - first};
  return runs;
}

Tensor Node::tensor(int32_t value) const { return value < 0 ? Tensor() : Tensor(recipe, values_[value]); }

Tensor Node::port(std::string_view name) const {
  for (size_t i = 0; i < node_.input_count; ++i) {
    if (node_.schema->inputs[i].name == name) return tensor(node_.inputs[i]);
  }
  for (size_t i = 0; i < node_.output_count; ++i) {
    if (node_.schema->outputs[i].name == name) return tensor(node_.outputs[i]);
  }
  return {};
}

std::vector<Tensor> Node::inputs() const {
  std::vector<Tensor> all(node_.input_count);
  for (size_t i = 0; i < all.size(); ++i) all[i] = tensor(node_.inputs[i]);
  return all;
}

std::vector<Tensor> Node::outputs() const {
  std::vector<Tensor> all(node_.output_count);
  for (size_t i = 0; i < all.size(); ++i) all[i] = tensor(node_.outputs[i]);
  return all;
}

std::span<const std::byte> Node::read(const Tensor& tensor) {
  if (!tensor || tensor.count() == 0) return {};
  depends_on_values_ = true;
  return reader_ ? (*reader_)(tensor.operand()) : std::span<const std::byte>();
}

Integers Node::integers(const char* name) {
  const Tensor tensor = port(name);
  const std::span<const std::byte> bytes = read(tensor);
  std::vector<int64_t> values(bytes.empty() ? 0 : tensor.count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = tensor.dtype() == KEEL_I64 ? element<int64_t>(bytes, i) : element<int32_t>(bytes, i);
  }
  return {name, tensor ? tensor.count() : 0, std::move(values)};
}

std::vector<float> Node::reals_below(const char* name, float limit, const char* expected) {
  const Tensor tensor = port(name);
  const std::span<const std::byte> bytes = read(tensor);
  std::vector<float> values(tensor ? tensor.count() : 0, 0.5F);
  for (int64_t i = 0; !bytes.empty() && i < std::ssize(values); ++i) {
    values[i] = tensor.dtype() == KEEL_F32   ? element<float>(bytes, i)
                : tensor.dtype() == KEEL_F16 ? from_f16(element<uint16_t>(bytes, i))
                                             : std::bit_cast<float>(uint32_t{element<uint16_t>(bytes, i)} << 16);
    if (!(values[i] >= 0 && values[i] < limit)) {
      fail(KEEL_OUT_OF_RANGE, "'{}': expected {}, got {} in element {}", name, expected, values[i], i);
    }
  }
  return values;
}

}  // namespace keel::ascend::nn
