// Nothing in a file is trusted. Its steps go through the checks that a caller's do, so all that is checked here is
// form.
#include <nlohmann/json.hpp>

#include "base/float_mode.h"
#include "base/settings.h"
#include "ops/file/format.h"
#include "ops/file/header.h"
#include "ops/registry.h"

namespace keel {
namespace {

using namespace file_format;
// Copying, comparing or printing one recurses as deep as the file says, so none of that is done.
using Json = nlohmann::json;
using Tensors = std::map<std::string, Ref<const Tensor>, std::less<>>;

Json parse(std::string_view text) {
  try {
    return Json::parse(text.data(), text.data() + text.size());
  } catch (const Json::exception& error) {
    refuse("it is not JSON: {}", std::string_view(error.what()).substr(0, 200));
  }
}

const Json& expect(const Json& json, bool holds, std::string_view wanted) {
  if (!holds) refuse("expected {}, got a JSON {}", wanted, json.type_name());
  return json;
}

const Json::object_t& object(const Json& json) {
  return expect(json, json.is_object(), "an object").get_ref<const Json::object_t&>();
}

const Json::array_t& list(const Json& json, size_t most) {
  if (expect(json, json.is_array(), "a list").size() > most) {
    fail(KEEL_LIMIT_EXCEEDED, "expected at most {} entries, got {}", most, json.size());
  }
  return json.get_ref<const Json::array_t&>();
}

const std::string& without_nul(const std::string& text) {
  if (text.find('\0') != std::string::npos) refuse("expected text with no NUL in it");
  return text;
}

const std::string& text(const Json& json) {
  return without_nul(expect(json, json.is_string(), "text").get_ref<const std::string&>());
}

int64_t integer(const Json& json) {
  const bool fits = json.is_number_unsigned() ? json.get<uint64_t>() <= INT64_MAX : json.is_number_integer();
  return expect(json, fits, "a 64-bit integer").get<int64_t>();
}

double real(const Json& json) {
  if (json.is_number()) return json.get<double>();
  const std::string_view word = json.is_string() ? std::string_view(text(json)) : "";
  expect(json, has_word("inf -inf nan", word), R"(a number, "inf", "-inf" or "nan")");
  return word == "nan" ? spec::kNaN : (word == "inf" ? spec::kInfinity : -spec::kInfinity);
}

std::vector<int64_t> integers(const Json& json, size_t most) {
  std::vector<int64_t> numbers;
  for (const Json& item : list(json, most)) numbers.push_back(integer(item));
  return numbers;
}

// Gives `read(json[name])`, and names the field in any failure.
template <class Read>
decltype(auto) field(const Json& json, std::string_view name, Read&& read) {
  const Json::object_t& fields = object(json);
  const auto found = fields.find(std::string(name));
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
  if (object(tagged).size() != 1) refuse("expected one kind and its value, got {} entries", tagged.size());
  const auto& [kind, value] = *object(tagged).begin();
  keel_attr attr{.name = without_nul(name).c_str(), .kind = static_cast<int64_t>(place_in(kValueKinds, kind))};
  std::vector<int64_t> ints;
  std::vector<double> reals;
  if (attr.kind == KEEL_ATTR_INT) attr.integer = integer(value);
  if (attr.kind == KEEL_ATTR_REAL) attr.real = real(value);
  if (attr.kind == KEEL_ATTR_TEXT) attr.text = text(value).c_str();
  if (attr.kind == KEEL_ATTR_INTS) ints = integers(value, KEEL_MAX_LIST);
  if (attr.kind == KEEL_ATTR_REALS) std::ranges::transform(list(value, KEEL_MAX_LIST), back_inserter(reals), real);
  attr.ints = ints.data();
  attr.reals = reals.data();
  attr.count = ints.size() + reals.size();
  attrs.add(attr);
}

Attrs named_values(const Json& json) {
  Attrs attrs;
  for (const auto& [name, value] : object(json)) explain([&] { return name; }, [&] { add_value(attrs, name, value); });
  return attrs;
}

Tensors read_tensors(const Json& header, int64_t data_bytes, const TensorAt& tensor_at) {
  struct Entry {
    std::pair<int64_t, int64_t> range;
    const std::string* name;
    Type type;
  };
  std::vector<Entry> entries;
  for (const auto& [name, json] : object(header)) {
    if (name == kExtras) continue;
    const auto read = [&] {
      const size_t dtype = field(json, "dtype", [](const Json& one) { return place_in(kStoredTypes, text(one)); });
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
        field(json, "kind", [](const Json& one) { return place_in(kStepForms, text(one), &StepForm::kind); });
    GraphStep step{.kind = static_cast<GraphStep::Kind>(kind)};
    std::vector<int64_t> results;
    const std::vector<std::string_view> names = split(kStepForms[kind].fields);
    for (const std::string_view name : names) {
      field(json, name, [&](const Json& one) { read_field(name, one, step, results); });
    }
    if (json.size() != names.size() + 1) refuse("expected no fields but kind {}", kStepForms[kind].fields);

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
    if (name == "name") step.name = text(json);
    if (name == "dtype") step.dtype = static_cast<keel_dtype>(place_in(kDtypes, text(json), &DtypeInfo::name));
    if (name == "shape") step.shape = text(json);
    if (name == "op") step.op = find_operator(text(json), "it cannot be used");
    if (name == "value") step.inputs = {value(integer(json))};
    if (name == "range" || name == "axes") step.numbers = integers(json, KEEL_MAX_RANK);
    if (name == "result") results = {integer(json)};
    if (name == "results") results = integers(json, kMostPorts);
    if (name == "inputs" || name == "targets") {
      for (const int64_t number : integers(json, kMostPorts)) {
        (name == "inputs" ? step.inputs : step.targets).push_back(value(number));
      }
    }
    if (name == "attrs") {
      if (json.size() > KEEL_MAX_ATTRS) fail(KEEL_LIMIT_EXCEEDED, "expected at most {}", KEEL_MAX_ATTRS);
      step.attrs = named_values(json);
    }
    if (name == "tensor") {
      const auto found = tensors_.find(text(json));
      if (found == tensors_.end()) refuse("the file has no tensor '{}'", text(json));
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
  const auto extras = object(header).find(kExtras);
  if (extras == object(header).end() || !extras->second.contains(kVersionKey)) {
    refuse("it is a safetensors file with no graph; `python -m keel export` makes a model file of a checkpoint");
  }
  const std::string& given = field(extras->second, kVersionKey, text);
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
  const Json header = explain([] { return "its header"; }, [&] { return parse(header_text); });
  Ref<Graph> graph = make<Graph>(format_version(header));
  const Json& extras = header[kExtras];
  const Tensors tensors = read_tensors(header, data_bytes, tensor_at);

  field(extras, kMetadataKey, [&](const Json& json) { graph->set_metadata(named_values(parse(text(json))).items()); });
  // An operator or attribute that is unknown here may be that of a later release.
  const std::string& writer = field(extras, kWriterKey, text);
  const Json steps = field(extras, kGraphKey, [](const Json& json) { return parse(text(json)); });
  StepReader reader(*graph, tensors);
  size_t index = 0;
  for (const Json& step : explain([] { return kGraphKey; }, [&]() -> auto& { return list(steps, SIZE_MAX); })) {
    explain([&] { return format("step {} (saved by Keel {:.20})", index, writer); }, [&] { reader.read(step); });
    ++index;
  }
  return graph;
}

}  // namespace keel
