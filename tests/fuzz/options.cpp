// Named options, through the public calls. What is taken reads back as given, and a refusal changes nothing.
#include <cmath>
#include <cstring>
#include <list>

#include "checks.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

// `domain` and `folder` would make files, so no list has them.
class Options {
 public:
  explicit Options(std::string_view names) {
    for (uint64_t count = 1 + below(2) * below(3); count > 0; --count) {
      std::string name = one_in(12) ? spoil_text(pick_text(names), "_ns|S") : pick_text(names);
      if (name != "domain" && name != "folder") add(texts_.emplace_back(std::move(name)));
    }
  }

  [[nodiscard]] const keel_attr *data() const { return items_.data(); }
  [[nodiscard]] size_t size() const { return items_.size(); }

  // 0 and empty text ask for a default.
  void require_in(keel_facts *facts) const {
    for (const keel_attr &given : items_) {
      const keel_attr *kept = nullptr;
      if (keel_facts_find(facts, given.name, &kept) != KEEL_OK) continue;
      const double real = given.kind == KEEL_ATTR_REAL ? given.real : static_cast<double>(given.integer);
      const bool same = kept->kind == KEEL_ATTR_TEXT   ? !*given.text || strcmp(kept->text, given.text) == 0
                        : kept->kind == KEEL_ATTR_REAL ? std::abs(kept->real - real) <= 1e-6
                                                       : given.integer == 0 || kept->integer == given.integer;
      require(same, "an option reads back as another value", given.name);
      reach("read back");
    }
    keel_facts_release(facts);
  }

 private:
  void add(const std::string &name) {
    keel_attr &option = items_.emplace_back(keel_attr{.name = one_in(100) ? nullptr : name.c_str()});
    option.kind = one_in(8)                                  ? static_cast<int64_t>(below(8))
                  : has_word("share floor", name)            ? KEEL_ATTR_REAL
                  : has_word("name policy isa record", name) ? KEEL_ATTR_TEXT
                  : name == "pids"                           ? KEEL_ATTR_INTS
                                                             : KEEL_ATTR_INT;
    option.integer = awkward_number();
    option.real = pick<double>({0, -0.0, 5e-324, 1e-4, 0.001, 0.01, 0.25, 0.5, 1e4, 1e308, -1, INFINITY, NAN});
    const std::string &text = texts_.emplace_back(
        spoil_text(pick_text("share|deadline|portable|marks|commands, nodes"), "priority|memory|avx2|neon"));
    std::vector<int64_t> &list = lists_.emplace_back(below(3));
    for (int64_t &item : list) item = awkward_number();
    if (one_in(20)) return;
    option.text = text.c_str();
    option.ints = list.data();
    option.count = one_in(20) ? KEEL_MAX_LIST + 1 + below(2) * (SIZE_MAX - KEEL_MAX_LIST - 1) : list.size();
  }

  std::vector<keel_attr> items_;
  std::list<std::string> texts_;
  std::list<std::vector<int64_t>> lists_;
};

template <class Handle>
keel_facts *facts_of(keel_status (*describe)(Handle *, keel_facts **) noexcept, Handle *handle) {
  keel_facts *facts = nullptr;
  require_ok(describe(handle, &facts));
  return facts;
}

std::string as_text(keel_facts *facts) {
  const keel_attr *entries = nullptr;
  size_t count = 0;
  require_ok(keel_facts_entries(facts, &entries, &count));
  std::string text;
  for (const keel_attr &entry : std::span(entries, count)) {
    append_item(text, format("{} {} {} {}", entry.name, entry.integer, entry.real, entry.text ? entry.text : ""));
  }
  keel_facts_release(facts);
  return text;
}

template <class Handle>
void try_to_configure(Handle *handle, keel_status (*configure)(Handle *, const keel_attr *, size_t) noexcept,
                      keel_status (*describe)(Handle *, keel_facts **) noexcept) {
  const Options options("priority|share|floor|deadline_ns|policy|memory_budget");
  const std::string before = as_text(facts_of(describe, handle));
  if (accepted(configure(handle, options.data(), options.size()))) {
    options.require_in(facts_of(describe, handle));
  } else {
    require(as_text(facts_of(describe, handle)) == before, "a refused call changed something", before);
  }
}

void try_a_queue(keel_device *host) {
  const Options options("priority|share|floor|deadline_ns|name|depth|submit_timeout_ns");
  keel_queue *queue = nullptr;
  if (!accepted(keel_queue_create(host, options.data(), options.size(), &queue))) return;
  options.require_in(facts_of(keel_queue_facts, queue));
  try_to_configure(queue, keel_queue_configure, keel_queue_facts);
  keel_queue_release(queue);
}

void try_a_device(keel_device * /*host*/) {
  const Options options("priority|share|floor|deadline_ns|policy|memory_budget|callers|realtime|threads|isa");
  keel_device *device = nullptr;
  if (!accepted(keel_device_open("host", options.data(), options.size(), &device))) return;
  options.require_in(facts_of(keel_device_facts, device));
  try_to_configure(device, keel_device_configure, keel_device_facts);
  keel_device_release(device);
}

void try_a_device_name(keel_device * /*host*/) {
  const std::string name = spoil_text(pick_text("host|host:0|auto|foreign:npu:3"), "foreign:|host|:0|:1");
  keel_device *device = nullptr;
  if (accepted(keel_device_open(name.c_str(), nullptr, 0, &device))) reach("named device");
  keel_device_release(device);
}

void try_a_share(keel_device *host) {
  const Options storage("shareable"), offer("pids|read_only");
  const keel_attr shareable = KEEL_INT_ATTR("shareable", 1);
  const std::span given = one_in(4) ? std::span(storage.data(), storage.size()) : std::span(&shareable, 1);
  keel_tensor *tensor = nullptr;
  keel_share *share = nullptr;
  if (accepted(keel_tensor_create(host, KEEL_F32, nullptr, 0, given.data(), given.size(), &tensor)) &&
      accepted(keel_tensor_export(tensor, offer.data(), offer.size(), &share))) {
    offer.require_in(facts_of(keel_share_facts, share));
  }
  keel_share_release(share);
  keel_tensor_release(tensor);
}

void try_a_recorder(keel_device * /*host*/) {
  const Options options("capacity|record");
  keel_trace *trace = nullptr;
  accepted(keel_trace_create(options.data(), options.size(), &trace));
  keel_trace_release(trace);
}

void try_a_listener(keel_device * /*host*/) {
  const Options options("window_bytes|single_copy");
  keel_listener *listener = nullptr;
  accepted(keel_listener_create("shm:", options.data(), options.size(), &listener));
  keel_listener_release(listener);
}

void try_options() {
  keel_device *const host = open_host();
  pick({try_a_queue, try_a_queue, try_a_device, try_a_device, try_a_device_name, try_a_share, try_a_recorder,
        try_a_listener})(host);
  keel_device_release(host);
}

constexpr const char *kOptionDepths[] = {"read back",       "given twice", "does not take", "a number from",
                                         "KEEL_ATTR_ kind", "got NULL",    "a count of",    "expected an int",
                                         "'policy'",        "'record'",    "'isa'",         "'pids'",
                                         "named device",    "DRIVER:INDEX"};

}  // namespace

const Target kOptions{"options", 1500, try_options, kOptionDepths};

}  // namespace keel::fuzz
