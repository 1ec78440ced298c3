#include <nlohmann/json.hpp>

#include <cmath>

#include "base/float_mode.h"
#include "ops/file/format.h"
#include "ops/file/header.h"

namespace keel {
namespace {

using namespace file_format;
using Json = nlohmann::json;

// JSON has no number for these three.
Json real_json(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : (value < 0 ? "-inf" : "inf");
}

void add_value(Json& values, const keel_attr& attr) {
  Json& value = values[attr.name][std::string(kValueKinds[attr.kind])] = Json::array();
  if (attr.kind == KEEL_ATTR_INT) value = attr.integer;
  if (attr.kind == KEEL_ATTR_REAL) value = real_json(attr.real);
  if (attr.kind == KEEL_ATTR_TEXT) value = attr.text;
  for (size_t i = 0; i < attr.count; ++i) {
    value.push_back(attr.kind == KEEL_ATTR_INTS ? Json(attr.ints[i]) : real_json(attr.reals[i]));
  }
}

std::string text_of(const Json& json, std::string_view what) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    refuse("{} is not all UTF-8: {}", what, json.dump(-1, ' ', false, Json::error_handler_t::replace).substr(0, 300));
  }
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

Json step_json(const GraphStep& step, TensorNames& tensors) {
  const StepForm& form = kStepForms[static_cast<size_t>(step.kind)];
  Json json = Json::object();
  json["kind"] = form.kind;
  for (const std::string_view name : split(form.fields)) {
    Json& field = json[std::string(name)] = Json::object();
    if (name == "name") field = step.name;
    if (name == "dtype") field = dtype_name(step.dtype);
    if (name == "shape") field = step.shape;
    if (name == "tensor") field = tensors.name_of(step);
    if (name == "op") field = step.op->schema.name;
    if (name == "value") field = step.inputs[0];
    if (name == "inputs") field = step.inputs;
    if (name == "targets") field = step.targets;
    if (name == "range" || name == "axes") field = step.numbers;
    if (name == "result") field = step.results[0];
    if (name == "results") field = step.results;
  }
  for (const keel_attr& attr : step.attrs.items()) add_value(json["attrs"], attr);
  return json;
}

}  // namespace

FileHeader write_header(const GraphRecord& record) {
  const DefaultFloatMode mode;
  TensorNames tensors;
  std::string steps;
  for (const auto& step : record.steps) append_item(steps, text_of(step_json(*step, tensors), "a step"), ",");
  std::string metadata;
  for (const auto& entry : record.metadata) {
    Json one;
    add_value(one, entry.second.items().front());
    const std::string object = text_of(one, "some metadata");
    append_item(metadata, std::string_view(object).substr(1, object.size() - 2), ",");
  }

  Json json;
  Json& extras = json[kExtras];
  extras[kVersionKey] = std::to_string(kVersion);
  extras[kWriterKey] = format("{}.{}.{}", KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH);
  extras[kGraphKey] = "[" + steps + "]";
  extras[kMetadataKey] = "{" + metadata + "}";

  // Safetensors allows no gaps, so the widest elements go first, and each tensor is then aligned to its own.
  std::ranges::stable_sort(tensors.entries, std::greater(),
                           [](const TensorNames::Entry& entry) { return dtype_size(entry.second->type().dtype); });
  FileHeader header;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors.entries) {
    const Type& type = tensor->type();
    const int64_t end = offset + dense_bytes(type);
    if (end > KEEL_MAX_TENSOR_BYTES) fail(KEEL_LIMIT_EXCEEDED, "the constants would pass 2^48 bytes");
    Json& entry = json[name];
    entry["dtype"] = kStoredTypes[type.dtype];
    entry["shape"] = std::vector(dims(type).begin(), dims(type).end());
    entry["data_offsets"] = std::vector{std::exchange(offset, end), end};
    header.tensors.push_back(tensor);
  }
  header.text = json.dump();
  return header;
}

}  // namespace keel
