#include "sched/terms.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/settings.h"
#include "sched/policy/policies.h"

namespace keel {
namespace {

constexpr keel_attr_spec kPriority = spec::integer("priority", 0, {-kMostPriority, kMostPriority}, "");
constexpr keel_attr_spec kShare = spec::real("share", 1, {0.01, 1e4}, "");
constexpr keel_attr_spec kDeadline = spec::integer("deadline_ns", 0, {0, kLongestDeadlineNs}, "");
constexpr keel_attr_spec kFloor = spec::real("floor", 0, {0, 0.5}, "");
constexpr std::array kTerms = {kPriority, kShare, kDeadline, kFloor};
constexpr double kLeastFloor = 0.001;

constexpr keel_attr_spec kPolicy = spec::text("policy", "", "", "");
constexpr keel_attr_spec kMemoryBudget = spec::integer("memory_budget", 0, {.minimum = 0}, "");
constexpr keel_attr_spec kDomain = spec::text("domain", "", "", "");
constexpr keel_attr_spec kCallers = spec::integer("callers", 1, {1, 1024}, "");
constexpr keel_attr_spec kRealtime = spec::flag("realtime", false, "");

int64_t millionths(double value) { return std::llround(value * kWhole); }

int64_t checked_floor(double floor, const char* argument) {
  if (floor > 0 && floor < kLeastFloor) refuse("{}: expected 0, or {} at least, got {}", argument, kLeastFloor, floor);
  return millionths(floor);
}

struct Unit {
  std::string_view name;
  double scale;
};

// A setting that is a number and then one of `units`.
std::optional<double> quantity_setting(const char* name, const keel_attr_spec& range, std::span<const Unit> units,
                                       const char* expected) {
  const std::string text = choice_setting(name);
  if (text.empty()) return std::nullopt;
  double number = 0;
  const bool plus = text[0] == '+' && text[1] != '-';
  const auto [stop, error] = std::from_chars(text.data() + (plus ? 1 : 0), text.data() + text.size(), number);
  std::string_view rest(stop);
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  const auto unit = std::ranges::find(units, rest, &Unit::name);
  if (error == std::errc() && unit != units.end()) {
    number *= unit->scale;
    // A time is rounded to nanoseconds, but not to 0, which means none.
    const bool rounds = unit->scale > 1 && number >= 0.5;
    const bool whole = range.value.kind != KEEL_ATTR_INT || rounds || number == std::floor(number);
    if (whole && number >= range.minimum && number <= range.maximum) return number;
  }
  refuse("{}: expected {}, got '{}'", name, expected, setting(name));
}

const Policy* find_policy(std::string_view name, const char* argument) {
  if (name.empty()) return nullptr;
  std::string names;
  for (const Policy& policy : kPolicies) {
    if (name == policy.name) return &policy;
    append_item(names, policy.name);
  }
  refuse("{}: expected one of {}, got '{}'", argument, names, name);
}

ContextOptions bind_context_options(std::span<const keel_attr_spec> specs, std::span<const keel_attr> given) {
  const auto [terms, bound] = TermsChange::parse(given, specs, "a context");
  ContextOptions options{.policy = find_policy(bound.view().text("policy"), "options: 'policy'"), .terms = terms};
  if (AttrView(given).find("memory_budget")) options.memory_budget = bound.view().integer("memory_budget");
  if (const keel_attr* domain = bound.view().find("domain")) options.domain = domain->text;
  if (const keel_attr* callers = bound.view().find("callers")) options.callers = static_cast<int32_t>(callers->integer);
  if (const keel_attr* realtime = bound.view().find("realtime")) options.realtime = realtime->integer != 0;
  return options;
}

}  // namespace

bool Terms::valid() const noexcept {
  return priority >= -4 * kMostPriority && priority <= 4 * kMostPriority && share >= kLeastShare &&
         share <= kMostShare && deadline_ns >= 0 && deadline_ns <= kLongestDeadlineNs && floor >= 0 &&
         floor <= kWhole / 2;
}

void Terms::describe(Facts& facts) const {
  const DefaultFloatMode mode;
  const auto add_fraction = [&](const char* name, int64_t value) {
    facts.add({.name = name, .kind = KEEL_ATTR_REAL, .real = static_cast<double>(value) / kWhole});
  };
  facts.add_int("priority", priority);
  add_fraction("share", share);
  facts.add_int("deadline_ns", deadline_ns);
  add_fraction("floor", floor);
}

Terms Terms::from_settings() {
  const DefaultFloatMode mode;
  constexpr Unit kPlain[] = {{"", 1}};
  constexpr Unit kWeights[] = {{"", 1}, {"%", 1}};
  constexpr Unit kFractions[] = {{"", 1}, {"%", 0.01}};
  constexpr Unit kTimes[] = {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 60e9}};
  const auto priority = quantity_setting("KEEL_PRIORITY", kPriority, kPlain, "a whole number from -1000 to 1000");
  const auto share = quantity_setting("KEEL_SHARE", kShare, kWeights, "a weight from 0.01 to 10000");
  const auto deadline = quantity_setting("KEEL_DEADLINE", kDeadline, kTimes,
                                         "a time of at most 1000000s with its unit, such as 20ms, 1.5s or 500us");
  const auto floor = quantity_setting("KEEL_FLOOR", kFloor, kFractions, "a fraction from 0 to 0.5, such as 0.1 or 10%");
  return {static_cast<int32_t>(priority.value_or(0)), millionths(share.value_or(1)), std::llround(deadline.value_or(0)),
          checked_floor(floor.value_or(0), "KEEL_FLOOR")};
}

void TermsChange::apply_to(Terms& terms) const noexcept {
  terms = {priority.value_or(terms.priority), share.value_or(terms.share), deadline_ns.value_or(terms.deadline_ns),
           floor.value_or(terms.floor)};
}

TermsChange::Parsed TermsChange::parse(std::span<const keel_attr> options, std::span<const keel_attr_spec> others,
                                       const char* owner) {
  std::vector<keel_attr_spec> specs(kTerms.begin(), kTerms.end());
  specs.insert(specs.end(), others.begin(), others.end());
  Parsed parsed{{}, bind_attrs(specs, options, "options", owner)};
  const DefaultFloatMode mode;
  const AttrView given(options);
  const AttrView values = parsed.bound.view();
  if (given.find("priority")) parsed.change.priority = static_cast<int32_t>(values.integer("priority"));
  if (given.find("share")) parsed.change.share = millionths(values.real("share"));
  if (given.find("deadline_ns")) parsed.change.deadline_ns = values.integer("deadline_ns");
  if (given.find("floor")) parsed.change.floor = checked_floor(values.real("floor"), "options: 'floor'");
  return parsed;
}

QueueOptions QueueOptions::parse(std::span<const keel_attr> options, const Terms& defaults) {
  static constexpr keel_attr_spec kSpecs[] = {
      spec::text("name", "", "", ""),
      spec::integer("depth", 4096, {1, 1 << 20}, ""),
      spec::integer("submit_timeout_ns", KEEL_FOREVER, {.minimum = KEEL_FOREVER}, ""),
  };
  const auto [change, bound] = TermsChange::parse(options, kSpecs, "a queue");
  QueueOptions parsed{.terms = defaults,
                      .name = std::string(bound.view().text("name")),
                      .depth = static_cast<uint64_t>(bound.view().integer("depth")),
                      .submit_timeout_ns = bound.view().integer("submit_timeout_ns")};
  if (parsed.name.size() > kLongestQueueName) {
    fail(KEEL_LIMIT_EXCEEDED, "options: 'name': expected at most {} bytes, got {}", kLongestQueueName,
         parsed.name.size());
  }
  change.apply_to(parsed.terms);
  return parsed;
}

ContextOptions ContextOptions::parse(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kSpecs[] = {kPolicy, kMemoryBudget, kDomain, kCallers, kRealtime};
  std::vector<keel_attr> own;
  std::vector<keel_attr> for_driver;
  for (const keel_attr& option : options) {
    const auto names_it = [&](const keel_attr_spec& spec) { return std::string_view(spec.value.name) == option.name; };
    (std::ranges::any_of(kSpecs, names_it) || std::ranges::any_of(kTerms, names_it) ? own : for_driver)
        .push_back(option);
  }
  ContextOptions parsed = bind_context_options(kSpecs, own);
  parsed.for_driver = std::move(for_driver);
  if (parsed.domain.empty()) parsed.domain = setting("KEEL_DOMAIN");
  parsed.first_policy = find_policy(choice_setting("KEEL_POLICY"), "KEEL_POLICY");
  parsed.process = Terms::from_settings();
  return parsed;
}

ContextOptions ContextOptions::parse_change(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kSpecs[] = {kPolicy, kMemoryBudget};
  return bind_context_options(kSpecs, options);
}

}  // namespace keel
