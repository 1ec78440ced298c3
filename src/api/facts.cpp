#include "base/facts.h"

#include "api/facade.h"

using namespace keel;

namespace {

std::string some_names(std::span<const keel_attr> entries) {
  constexpr size_t kMostNames = 32;
  std::string names;
  for (const keel_attr& entry : entries.first(std::min(entries.size(), kMostNames))) append_item(names, entry.name);
  if (entries.size() > kMostNames) names += format(" and {} more", entries.size() - kMostNames);
  return entries.empty() ? "none" : names;
}

}  // namespace

keel_status keel_facts_entries(keel_facts* facts, const keel_attr** out_entries, size_t* out_count) noexcept {
  return guard([&] {
    const keel_attr*& first = required(out_entries, "out_entries");
    size_t& count = required(out_count, "out_count");
    const std::span<const keel_attr> entries = from_handle<Facts>(facts, "facts").entries().items();
    first = entries.data();
    count = entries.size();
  });
}

keel_status keel_facts_find(keel_facts* facts, const char* name, const keel_attr** out_entry) noexcept {
  return guard([&] {
    const keel_attr*& result = required(out_entry, "out_entry");
    const AttrView entries = from_handle<Facts>(facts, "facts").entries().view();
    const keel_attr* const entry = entries.find(text(name, "name"));
    if (!entry) fail(KEEL_NOT_FOUND, "name: there is no fact '{}'; there are {}", name, some_names(entries.items()));
    result = entry;
  });
}

keel_status keel_facts_retain(keel_facts* facts) noexcept { return retain_handle(facts, Kind::facts, "facts"); }

keel_status keel_facts_release(keel_facts* facts) noexcept { return release_handle(facts, Kind::facts, "facts"); }
