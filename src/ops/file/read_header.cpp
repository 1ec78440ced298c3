// Nothing in a file is trusted. Its steps go through the checks that a caller's do, so all that is checked here is
// form.
#include <algorithm>

#include "base/float_mode.h"
#include "base/parsing.h"
#include "ops/file/format.h"
#include "ops/file/header.h"
#include "ops/file/json.h"
#include "ops/registry.h"

namespace keel {
namespace {

using namespace file_format;
using Tensors = std::map<std::string, Ref<const Tensor>, std::less<>>;

double real(const Json& json) {
  if (!json.is_text()) return json.number();
  const std::string& word = json.text();
  if (!has_word("inf -inf nan", word)) refuse(R"(expected a number, "inf", "-inf" or "nan", got '{}')", word);
  return word == "nan" ? spec::kNaN : (word == "inf" ? spec::kInfinity : -spec::kInfinity);
}

std::vector<int64_t> integers(const Json& json, size_t most) {
  std::vector<int64_t> numbers;
  for (const Json& item : json.list(most)) numbers.push_back(item.integer());
  return numbers;
}

// Gives `read(json[name])`, and names the field in any failure.
template <class Read>
decltype(auto) field(const Json& json, std::string_view name, Read&& read) {
  const Json::Object& fields = json.object();
  const auto found = fields.find(name);
  if (found == fields.end()) refuse("'{}' is missing", name);
  return explain([&] { return name; }, [&]() -> decltype(auto) { return std::forward<Read>(read)(found->second); });
}

template <class Names, class Name = std::identity>
size_t place_in(const Names& names, std::string_view wanted, Name name = {}) {
  const auto found = std::ranges::find(names, wanted, name);
  if (wanted.empty() || found == names.end()) refuse("'{}' is not one that Keel has", wanted);
  return found - names.begin();
}

void add_value(Attrs& attrs, const std::string& name, const Json& tagged) {
  if (tagged.object().size() != 1) refuse("expected one kind and its value, got {} entries", tagged.object().size());
  const auto& [kind, value] = *tagged.object().begin();
  keel_attr attr{.name = name.c_str(), .kind = static_cast<int64_t>(place_in(kValueKinds, kind))};
  std::vector<int64_t> ints;
  std::vector<double> reals;
  if (attr.kind == KEEL_ATTR_INT) attr.integer = value.integer();
  if (attr.kind == KEEL_ATTR_REAL) attr.real = real(value);
  if (attr.kind == KEEL_ATTR_TEXT) attr.text = value.text().c_str();
  if (attr.kind == KEEL_ATTR_INTS) ints = integers(value, KEEL_MAX_LIST);
  if (attr.kind == KEEL_ATTR_REALS) std::ranges::transform(value.list(KEEL_MAX_LIST), back_inserter(reals), real);
  attr.ints = ints.data();
  attr.reals = reals.data();
  attr.count = ints.size() + reals.size();
  attrs.add(attr);
}

Attrs named_values(const Json& json) {
  Attrs attrs;
  for (const auto& [name, value] : json.object()) explain([&] { return name; }, [&] { add_value(attrs, name, value); });
  return attrs;
}

Tensors read_tensors(const Json& header, int64_t data_bytes, const TensorAt& tensor_at) {
  struct Entry {
    std::pair<int64_t, int64_t> range;
    const std::string* name;
    Type type;
  };
  std::vector<Entry> entries;
  for (const auto& [name, json] : header.object()) {
    if (name == kExtras) continue;
    const auto read = [&] {
      const size_t dtype = field(json, "dtype", [](const Json& one) { return place_in(kStoredTypes, one.text()); });
      const auto shape = field(json, "shape", [](const Json& one) { return integers(one, KEEL_MAX_RANK); });
      const auto range = field(json, "data_offsets", [](const Json& one) { return integers(one, 2); });
      const Type type = make_type(static_cast<keel_dtype>(dtype), shape);
      check_type(type);
      if (range.size() != 2 || range[0] < 0 || range[1] < range[0] || range[1] - range[0] != dense_bytes(type)) {
        refuse("data_offsets: expected a range of {} bytes, for {}", dense_bytes(type), describe(type));
      }
      entries.push_back({{range[0], range[1]}, &name, type});
    };
    explain([&] { return format("the tensor '{}'", name); }, read);
  }

  std::ranges::sort(entries, {}, &Entry::range);
  int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.range.first != end) {
      refuse("the tensor '{}' {}: expected it to start at {}, got {}", *entry.name,
             entry.range.first < end ? "overlaps another" : "comes after a gap", end, entry.range.first);
    }
    end = entry.range.second;
  }
  if (end > data_bytes) refuse("it is truncated: its tensors take {} bytes, and it has {} for them", end, data_bytes);
  if (end < data_bytes) refuse("it has {} bytes too many, after its last tensor", data_bytes - end);

  Tensors tensors;
  for (const Entry& entry : entries) tensors.emplace(*entry.name, tensor_at(entry.type, entry.range.first));
  return tensors;
}

// Replays a file's steps. The numbers of its values are its own.
class StepReader {
 public:
  StepReader(Graph& graph, const Tensors& tensors) : graph_(graph), tensors_(tensors) {}

  void read(const Json& json) {
    const size_t kind =
        field(json, "kind", [](const Json& one) { return place_in(kStepForms, one.text(), &StepForm::kind); });
    GraphStep step{.kind = static_cast<GraphStep::Kind>(kind)};
    std::vector<int64_t> results;
    const std::vector<std::string_view> names = split(kStepForms[kind].fields);
    for (const std::string_view name : names) {
      field(json, name, [&](const Json& one) { read_field(name, one, step, results); });
    }
    if (json.object().size() != names.size() + 1) refuse("expected no fields but kind {}", kStepForms[kind].fields);

    const std::vector<keel_value> made = graph_.add(std::move(step));
    if (made.size() != results.size()) refuse("results: expected {}, got {}", made.size(), results.size());
    for (size_t i = 0; i < made.size(); ++i) {
      if (results[i] < 0 || (results[i] == 0) != (made[i] == KEEL_VALUE_NONE)) {
        refuse("results: expected a positive number for each value, and 0 for none, got {}", results[i]);
      }
      if (results[i] > 0 && !values_.emplace(results[i], made[i]).second) {
        refuse("the value {} is assigned twice", results[i]);
      }
    }
  }

 private:
  static constexpr size_t kMostPorts = 2 * KEEL_MAX_VARIADIC;

  void read_field(std::string_view name, const Json& json, GraphStep& step, std::vector<int64_t>& results) const {
    if (name == "name") step.name = json.text();
    if (name == "dtype") step.dtype = static_cast<keel_dtype>(place_in(kDtypes, json.text(), &DtypeInfo::name));
    if (name == "shape") step.shape = json.text();
    if (name == "op") step.op = find_operator(json.text(), "it cannot be used");
    if (name == "value") step.inputs = {value(json.integer())};
    if (name == "range" || name == "axes") step.numbers = integers(json, KEEL_MAX_RANK);
    if (name == "result") results = {json.integer()};
    if (name == "results") results = integers(json, kMostPorts);
    if (name == "inputs" || name == "targets") {
      for (const int64_t number : integers(json, kMostPorts)) {
        (name == "inputs" ? step.inputs : step.targets).push_back(value(number));
      }
    }
    if (name == "attrs") {
      if (json.object().size() > KEEL_MAX_ATTRS) fail(KEEL_LIMIT_EXCEEDED, "expected at most {}", KEEL_MAX_ATTRS);
      step.attrs = named_values(json);
    }
    if (name == "tensor") {
      const auto found = tensors_.find(json.text());
      if (found == tensors_.end()) refuse("the file has no tensor '{}'", json.text());
      step.tensor = found->second;
    }
  }

  [[nodiscard]] keel_value value(int64_t number) const {
    if (number == KEEL_VALUE_NONE || number == KEEL_VALUE_NEW) return static_cast<keel_value>(number);
    const auto found = values_.find(number);
    if (found == values_.end()) {
      refuse("no earlier step gives the value {}: the graph has a cycle, or a step is missing or out of order", number);
    }
    return found->second;
  }

  Graph& graph_;
  const Tensors& tensors_;
  std::map<int64_t, keel_value> values_;
};

int64_t format_version(const Json& header) {
  const auto extras = header.object().find(kExtras);
  if (extras == header.object().end() || !extras->second.object().contains(kVersionKey)) {
    refuse("it is a safetensors file with no graph; `python -m keel export` makes a model file of a checkpoint");
  }
  const std::string& given = field(extras->second, kVersionKey, std::mem_fn(&Json::text));
  const int64_t version = parse_integer(given).value_or(0);
  if (version < 1) refuse("{}: expected a version, got '{}'", kVersionKey, given);
  if (version > kVersion) {
    fail(KEEL_UNSUPPORTED, "it has the format {}, and this Keel reads up to {}: it needs a newer one", version,
         kVersion);
  }
  return version;
}

}  // namespace

Ref<Graph> read_header(std::string_view header_text, int64_t data_bytes, const TensorAt& tensor_at) {
  const DefaultFloatMode mode;
  const Json header = explain([] { return "its header"; }, [&] { return Json::parse(header_text); });
  Ref<Graph> graph = make<Graph>(format_version(header));
  const Json& extras = header.object().find(kExtras)->second;
  const Tensors tensors = read_tensors(header, data_bytes, tensor_at);

  field(extras, kMetadataKey,
        [&](const Json& json) { graph->set_metadata(named_values(Json::parse(json.text())).items()); });
  // An operator or attribute that is unknown here may be that of a later release.
  const std::string& writer = field(extras, kWriterKey, std::mem_fn(&Json::text));
  const Json steps = field(extras, kGraphKey, [](const Json& json) { return Json::parse(json.text()); });
  StepReader reader(*graph, tensors);
  size_t index = 0;
  for (const Json& step : explain([] { return kGraphKey; }, [&]() -> auto& { return steps.list(SIZE_MAX); })) {
    explain([&] { return format("step {} (saved by Keel {:.20})", index, writer); }, [&] { reader.read(step); });
    ++index;
  }
  return graph;
}

}  // namespace keel
