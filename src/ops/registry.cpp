#include "ops/registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/shortage.h"
#include "loader/plugins.h"
#include "loader/shared_library.h"
#include "ops/custom.h"
#include "ops/schemas/schemas.h"

namespace keel {
namespace {

constexpr std::string_view kPluginKind = "operators";

using Operators = std::map<std::string, SharedOperator, std::less<>>;

struct Registry {
  std::mutex mutex;
  Operators registered;
  std::map<std::string, Operators> plugins;         // By path. An entry never changes.
  std::set<std::vector<const keel_schema*>> lists;  // Callers keep pointers into them.
};

constinit PerProcess<Registry> registry;

Operators load_plugin(const std::string& name, const std::filesystem::path& path) {
  const auto library = std::make_shared<SharedLibrary>(path, RTLD_NOW | RTLD_LOCAL);
  const auto entry = reinterpret_cast<keel_operators_entry_fn>(library->find("keel_operators_entry"));
  if (!entry) fail(KEEL_UNAVAILABLE, "{} does not export keel_operators_entry", library->path());
  Operators operators;
  try {
    for (const keel_custom_op* const* next = entry(KEEL_VERSION); next && *next; ++next) {
      const auto op = std::make_shared<CustomOperator>(**next);
      op->owner = library;
      if (!std::string_view(op->schema.name).starts_with(name + ".")) {
        refuse("expected each operator's name to start with '{}.', got '{}'", name, op->schema.name);
      }
      if (!operators.emplace(op->schema.name, op).second) refuse("it has '{}' twice", op->schema.name);
    }
  } catch (const Error& error) {
    fail(KEEL_UNAVAILABLE, "{}: {}", library->path(), error.what());
  }
  return operators;
}

// A file that did not load is not remembered, so mending it needs no restart. Loading runs the plugin's own code, so
// it holds no lock.
const Operators& operators_in(const std::string& name, const std::filesystem::path& path) {
  Registry& all = registry.get();
  std::unique_lock lock(all.mutex);
  if (const auto known = all.plugins.find(path); known != all.plugins.end()) return known->second;
  lock.unlock();
  Operators loaded = load_plugin(name, path);
  const std::lock_guard again(all.mutex);
  return all.plugins.try_emplace(path, std::move(loaded)).first->second;
}

std::vector<const keel_schema*> built_in_schemas() {
  std::vector<const keel_schema*> list;
  for (const auto family : schemas::kFamilies) {
    for (const Operator& op : family()) list.push_back(&op.schema);
  }
  return list;
}

void sort_by_name(std::vector<const keel_schema*>& list) {
  std::ranges::sort(list, {}, [](const keel_schema* schema) { return std::string_view(schema->name); });
}

SharedOperator find_custom(std::string_view name) {
  {
    Registry& all = registry.get();
    const std::lock_guard lock(all.mutex);
    if (const auto found = all.registered.find(name); found != all.registered.end()) return found->second;
  }
  const std::string prefix(name.substr(0, name.find('.')));
  const Folders folders = plugin_folders();
  const auto plugins = find_plugins(kPluginKind, folders);
  const auto plugin = plugins.find(prefix);
  if (plugin == plugins.end()) {
    fail(KEEL_NOT_FOUND, "the operator '{}' is not registered, and there is no keel-{}-{}.so in {}", name, kPluginKind,
         prefix, join(folders));
  }
  const Operators& operators = operators_in(prefix, plugin->second);
  if (const auto found = operators.find(name); found != operators.end()) return found->second;
  std::string known;
  for (const auto& entry : operators) append_item(known, entry.first);
  fail(KEEL_NOT_FOUND, "there is no operator '{}'; {} has {}", name, plugin->second.string(), known);
}

}  // namespace

SharedOperator find_operator(std::string_view name, std::string_view argument) {
  for (const auto family : schemas::kFamilies) {
    for (const Operator& op : family()) {
      if (op.schema.name == name) return {SharedOperator(), &op};
    }
  }
  if (name.find('.') != std::string_view::npos) {
    return explain([&] { return argument; }, [&] { return find_custom(name); });
  }
  std::vector<const keel_schema*> list = built_in_schemas();
  sort_by_name(list);
  std::string known;
  for (const keel_schema* schema : list) append_item(known, schema->name);
  fail(KEEL_NOT_FOUND, "{}: there is no operator '{}'; there are {}", argument, name, known);
}

std::span<const keel_schema* const> all_schemas() {
  std::vector<const keel_schema*> list = built_in_schemas();
  for (const auto& [name, path] : find_plugins(kPluginKind, plugin_folders())) {
    try {
      for (const auto& entry : operators_in(name, path)) list.push_back(&entry.second->schema);
    } catch (const Error& error) {
      if (is_shortage(error)) throw;
      log(KEEL_LOG_WARNING, "{}", error.what());  // Naming one of its operators gives the error itself.
    }
  }
  sort_by_name(list);
  Registry& all = registry.get();
  const std::lock_guard lock(all.mutex);
  return *all.lists.insert(std::move(list)).first;
}

Registration::Registration(SharedOperator op) : Object(kKind), op_(std::move(op)) {
  Registry& all = registry.get();
  const std::lock_guard lock(all.mutex);
  if (!all.registered.emplace(op_->schema.name, op_).second) {
    fail(KEEL_INVALID_STATE, "op: '{}' is registered already", op_->schema.name);
  }
}

Registration::~Registration() {
  Registry* const all = registry.peek();
  if (!all) return;  // The process is ending.
  const std::lock_guard lock(all->mutex);
  if (const auto own = all->registered.find(std::string_view(op_->schema.name)); own != all->registered.end()) {
    all->registered.erase(own);
  }
}

void unload_operators() noexcept { registry.destroy(); }

}  // namespace keel
