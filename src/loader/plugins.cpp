#include "loader/plugins.h"

#include "base/files.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/text.h"

namespace keel {
namespace fs = std::filesystem;

Folders plugin_folders() {
  const std::string chosen = setting("KEEL_PLUGIN_PATH");
  Folders folders = absolute_folders(chosen);
  if (folders.size() != split(chosen, ":").size()) {
    log(KEEL_LOG_WARNING, "KEEL_PLUGIN_PATH: only absolute folders are searched, and it is '{}'", chosen);
  }
  folders.push_back(own_folder() / "keel");
  return folders;
}

std::map<std::string, fs::path> find_plugins(std::string_view kind, const Folders& folders) {
  const std::string prefix = format("keel-{}-", kind);
  std::map<std::string, fs::path> plugins;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : list_folder(folder).value_or(Folders())) {
      const std::string stem = file.stem();
      if (file.extension() == ".so" && stem.starts_with(prefix) && stem != prefix) {
        plugins.emplace(stem.substr(prefix.size()), file);
      }
    }
  }
  return plugins;
}

}  // namespace keel
