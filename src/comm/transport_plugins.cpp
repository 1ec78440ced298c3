#include "comm/transport_plugins.h"

#include <map>

#include "base/callback.h"
#include "base/descriptor.h"
#include "base/process.h"
#include "base/settings.h"
#include "base/shortage.h"
#include "comm/shm/transport.h"
#include "loader/plugin.h"
#include "loader/plugins.h"

namespace keel {
namespace {

std::optional<keel_transport_ranks> ranks_table(const keel_transport& transport) {
  const void* found = transport.find_table ? transport.find_table(KEEL_RANKS_TABLE) : nullptr;
  if (!found) return std::nullopt;
  return known_part(static_cast<const keel_transport_ranks*>(found));
}

#define KEEL_NEED(slot) \
  if (!table.slot) append_item(missing, #slot)

void add_missing_slots(const keel_transport_ranks& table, std::string& missing) {
  KEEL_NEED(fit);
  KEEL_NEED(open);
  KEEL_NEED(close);
  KEEL_NEED(send);
  KEEL_NEED(receive);
  KEEL_NEED(test);
  KEEL_NEED(abandon);
}

std::string missing_slots(const keel_transport& table) {
  std::string missing;
  if (const auto ranks = ranks_table(table)) {
    add_missing_slots(*ranks, missing);
    if (!table.schemes) return missing;  // It serves groups and no links.
  }
  KEEL_NEED(schemes);
  KEEL_NEED(listen);
  KEEL_NEED(accept);
  KEEL_NEED(connect);
  KEEL_NEED(destroy);
  KEEL_NEED(send);
  KEEL_NEED(fetch);
  KEEL_NEED(decline);
  KEEL_NEED(progress);
  KEEL_NEED(arm);
  if (table.region_create) {
    KEEL_NEED(region_destroy);
  }
  return missing;
}

#undef KEEL_NEED

// A plugin that has loaded. Loading starts nothing, so its schemes can be read without touching its vendor's library.
class TransportPlugin {
 public:
  explicit TransportPlugin(const std::string& path)
      : plugin_(path), table_(plugin_.load<keel_transport>("keel_transport_entry", missing_slots)) {}

  [[nodiscard]] const keel_transport& table() const noexcept { return table_; }
  Plugin& plugin() noexcept { return plugin_; }

  // A failure is not remembered here, so the next call asks again.
  void start() {
    if (!started_ && table_.start) call_back(table_.start);
    started_ = true;
  }

 private:
  Plugin plugin_;
  keel_transport table_;
  bool started_ = false;
};

struct LoadedTransports {
  TransportPlugin& load(const std::string& path) { return by_path.try_emplace(path, path).first->second; }

  std::mutex mutex;
  std::map<std::string, TransportPlugin> by_path;
};

constinit PerProcess<LoadedTransports> loaded_transports;

std::string why_no_ucx(const Folders& folders) {
  return format(
      "tcp:// needs keel-transport-ucx.so, which is built only where UCX's headers are installed, and it is not in {}",
      join(folders));
}

void describe_table(const keel_transport& table, Facts& facts) {
  facts.add_text("description", table.description ? table.description : "");
  facts.add_text("schemes", table.schemes ? table.schemes : "");
  facts.add_int("groups", ranks_table(table) ? 1 : 0);
}

std::string why_none_fits(int32_t least_fit, std::string_view wanted, std::string_view known, const Folders& folders) {
  if (known.empty()) {
    return format(
        "MPI needs keel-transport-openmpi.so or keel-transport-mpich.so, which are built only where that MPI's headers "
        "are installed, and neither is in {}",
        join(folders));
  }
  if (!wanted.empty()) return format("KEEL_MPI: expected one of {}, got '{}'", known, wanted);
  return format("none of the transports for groups ({}) belongs to {}", known,
                least_fit == KEEL_FIT_LOADED ? "an MPI library that this program has loaded"
                                             : "the launcher that started this process");
}

}  // namespace

const keel_transport& find_transport_plugin(std::string_view scheme) {
  const Folders folders = plugin_folders();
  LoadedTransports& all = loaded_transports.get();
  const std::lock_guard lock(all.mutex);
  std::string known = "shm";
  std::string failures;
  for (const auto& [name, path] : find_plugins("transport", folders)) {
    try {
      TransportPlugin& transport = all.load(path);
      if (!transport.table().schemes) continue;
      if (has_word(transport.table().schemes, scheme)) {
        transport.start();
        return transport.table();
      }
      append_item(known, transport.table().schemes);
    } catch (const Error& error) {
      if (is_shortage(error)) throw;
      append_item(failures, format("the transport '{}' is unavailable: {}", name, error.what()), "; ");
    }
  }
  if (!failures.empty()) fail(KEEL_UNAVAILABLE, "address: nothing that works serves '{}': {}", scheme, failures);
  if (scheme == "tcp") fail(KEEL_NOT_FOUND, "address: {}", why_no_ucx(folders));
  fail(KEEL_NOT_FOUND, "address: expected one of the schemes {}, got '{}'", known, scheme);
}

RanksTransport find_ranks_transport(int32_t least_fit) {
  const Folders folders = plugin_folders();
  const std::string wanted = least_fit == KEEL_FIT_LOADED ? "" : choice_setting("KEEL_MPI");
  LoadedTransports& all = loaded_transports.get();
  const std::lock_guard lock(all.mutex);
  std::string known;
  std::string failures;
  const auto attempt = [&failures](const std::string& name, auto&& step) {
    if (guard(step) == KEEL_OK) return true;
    append_item(failures, format("the transport '{}' is unavailable: {}", name, last_error()), "; ");
    return false;
  };

  // Only the best are tried: another MPI than the program's or the launcher's would not find the other ranks.
  std::vector<std::pair<RanksTransport, TransportPlugin*>> best;
  int32_t best_fit = least_fit;
  for (const auto& [name, path] : find_plugins("transport", folders)) {
    TransportPlugin* plugin = nullptr;
    if (!attempt(name, [&] { plugin = &all.load(path); })) continue;
    const auto table = ranks_table(plugin->table());
    if (!table) continue;
    append_item(known, name);
    const int32_t fit = wanted.empty() ? table->fit() : name == wanted ? KEEL_FIT_LAUNCHER : KEEL_FIT_NONE;
    if (fit < best_fit) continue;
    if (fit > std::exchange(best_fit, fit)) best.clear();
    best.emplace_back(RanksTransport{name, *table}, plugin);
  }
  for (const auto& [transport, plugin] : best) {
    if (attempt(transport.name, [&] { plugin->start(); })) return transport;
  }
  if (best.empty()) append_item(failures, why_none_fits(least_fit, wanted, known, folders), "; ");
  throw Error(KEEL_UNAVAILABLE, failures);
}

Ref<Facts> describe_transports() {
  Ref<Facts> described = make<Facts>();
  Facts& transports = described->add_group("transports");
  Facts& built_in = transports.add_group("shm");
  built_in.add_int("available", 1);
  built_in.add_text("path", "");
  describe_table(shm::transport(), built_in);

  const Folders folders = plugin_folders();
  auto plugins = find_plugins("transport", folders);
  plugins.erase("shm");
  LoadedTransports& all = loaded_transports.get();
  const std::lock_guard lock(all.mutex);
  for (const auto& [name, path] : plugins) {
    Facts& facts = transports.add_group(name.c_str());
    facts.add_text("path", path);
    TransportPlugin* transport = nullptr;
    const keel_status status = guard([&] {
      transport = &all.load(path);
      describe_table(transport->table(), facts);
      transport->start();
    });
    facts.add_int("available", status == KEEL_OK ? 1 : 0);
    if (status != KEEL_OK) facts.add_text("reason", last_error());
    if (transport) transport->plugin().describe_libraries(facts);
  }
  if (!plugins.contains("ucx")) {
    Facts& missing = transports.add_group("ucx");
    missing.add_int("available", 0);
    missing.add_text("reason", why_no_ucx(folders));
  }
  return described;
}

void unload_transport_plugins() noexcept { loaded_transports.destroy(); }

}  // namespace keel
