#include <algorithm>
#include <cmath>

#include "base/float_mode.h"
#include "ops/file/format.h"
#include "ops/file/header.h"
#include "ops/file/json.h"

namespace keel {
namespace {

using namespace file_format;

// Each function here gives JSON's text.

// Builds an object from values that are JSON already.
class Fields {
 public:
  Fields& add(std::string_view name, const std::string& value) {
    append_item(text_, json_text(name) + ":" + value, ",");
    return *this;
  }
  [[nodiscard]] std::string json() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

template <class Items, class Write>
std::string list_json(const Items& items, Write write) {
  std::string text;
  for (const auto& item : items) append_item(text, write(item), ",");
  return "[" + text + "]";
}

template <class Items>
std::string integers_json(const Items& items) {
  return list_json(items, [](int64_t number) { return std::to_string(number); });
}

// JSON has no number for these three.
std::string real_json(double value) {
  if (std::isfinite(value)) return json_number(value);
  return json_text(std::isnan(value) ? "nan" : (value < 0 ? "-inf" : "inf"));
}

void add_value(Fields& values, const keel_attr& attr) {
  std::string value;
  if (attr.kind == KEEL_ATTR_INT) value = std::to_string(attr.integer);
  if (attr.kind == KEEL_ATTR_REAL) value = real_json(attr.real);
  if (attr.kind == KEEL_ATTR_TEXT) value = explain([&] { return attr.name; }, [&] { return json_text(attr.text); });
  if (attr.kind == KEEL_ATTR_INTS) value = integers_json(std::span(attr.ints, attr.count));
  if (attr.kind == KEEL_ATTR_REALS) value = list_json(std::span(attr.reals, attr.count), real_json);
  values.add(attr.name, Fields().add(kValueKinds[attr.kind], value).json());
}

// The constants' tensors, each once, under names that differ.
class TensorNames {
 public:
  using Entry = std::pair<std::string, Ref<const Tensor>>;

  std::string name_of(const GraphStep& constant) {
    const Tensor& tensor = *constant.tensor;
    const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.buffer().memory) + tensor.buffer().offset;
    const std::pair key(address, tensor.layout_hash());
    for (auto [other, end] = by_place_.equal_range(key); other != end; ++other) {
      const auto& [name, known] = entries[other->second];
      if (&known->processor() == &tensor.processor() && known->is_same_as(tensor)) return name;
    }
    std::string name = constant.name;
    while (!taken_.insert(name).second) name = format("{}#{}", name, entries.size());
    by_place_.emplace(key, entries.size());
    return entries.emplace_back(name, constant.tensor).first;
  }

  std::vector<Entry> entries;

 private:
  std::set<std::string> taken_{kExtras};
  std::multimap<std::pair<uintptr_t, uint64_t>, size_t> by_place_;
};

std::string field_json(const GraphStep& step, std::string_view name, TensorNames& tensors) {
  if (name == "name") return json_text(step.name);
  if (name == "dtype") return json_text(dtype_name(step.dtype));
  if (name == "shape") return json_text(step.shape);
  if (name == "tensor") return json_text(tensors.name_of(step));
  if (name == "op") return json_text(step.op->schema.name);
  if (name == "value") return std::to_string(step.inputs[0]);
  if (name == "inputs") return integers_json(step.inputs);
  if (name == "targets") return integers_json(step.targets);
  if (name == "range" || name == "axes") return integers_json(step.numbers);
  if (name == "result") return std::to_string(step.results[0]);
  if (name == "results") return integers_json(step.results);
  std::vector<keel_attr> sorted(step.attrs.items().begin(), step.attrs.items().end());
  std::ranges::sort(sorted, {}, [](const keel_attr& attr) { return std::string_view(attr.name); });
  Fields attrs;
  for (const keel_attr& attr : sorted) add_value(attrs, attr);
  return attrs.json();
}

std::string step_json(const GraphStep& step, TensorNames& tensors) {
  const StepForm& form = kStepForms[static_cast<size_t>(step.kind)];
  Fields fields;
  fields.add("kind", json_text(form.kind));
  for (const std::string_view name : split(form.fields)) fields.add(name, field_json(step, name, tensors));
  return fields.json();
}

}  // namespace

FileHeader write_header(const GraphRecord& record) {
  const DefaultFloatMode mode;
  TensorNames tensors;
  Fields metadata;
  for (const auto& entry : record.metadata) add_value(metadata, entry.second.items().front());
  Fields extras;
  extras.add(kVersionKey, json_text(std::to_string(kVersion)))
      .add(kWriterKey, json_text(format("{}.{}.{}", KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH)))
      .add(kGraphKey, json_text(list_json(record.steps, [&](const auto& step) { return step_json(*step, tensors); })))
      .add(kMetadataKey, json_text(metadata.json()));
  Fields top;
  top.add(kExtras, extras.json());

  // Safetensors allows no gaps, so the widest elements go first, and each tensor is then aligned to its own.
  std::ranges::stable_sort(tensors.entries, std::greater(),
                           [](const TensorNames::Entry& entry) { return dtype_size(entry.second->type().dtype); });
  FileHeader header;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors.entries) {
    const Type& type = tensor->type();
    const int64_t end = offset + dense_bytes(type);
    if (end > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the constants would pass 2^48 bytes");
    Fields entry;
    entry.add("dtype", json_text(kStoredTypes[type.dtype]))
        .add("shape", integers_json(dims(type)))
        .add("data_offsets", integers_json(std::array{std::exchange(offset, end), end}));
    top.add(name, entry.json());
    header.tensors.push_back(tensor);
  }
  header.text = top.json();
  return header;
}

}  // namespace keel
