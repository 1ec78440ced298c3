#include "loader/folders.h"

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "base/settings.h"

namespace keel {
namespace {

namespace fs = std::filesystem;

// After a slash, libstdc++ 12's operator/ frees twice if memory runs out.
fs::path without_last_slash(std::string_view folder) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.remove_suffix(1);
  return folder;
}

void add_configured_folders(const std::string& pattern, int depth, Folders& folders) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> free_found(&found, globfree);
  if (depth > 4 || glob(pattern.c_str(), 0, nullptr, &found) != 0) return;
  for (size_t i = 0; i < found.gl_pathc; ++i) {
    const std::string text = read_text(found.gl_pathv[i]);
    for (const std::string_view line : split(text, "\n")) {
      const auto words = split(line, " \t");
      if (words.size() == 2 && words[0] == "include") {
        add_configured_folders(fs::path(found.gl_pathv[i]).parent_path() / words[1], depth + 1, folders);
      } else if (!words.empty() && words[0].starts_with('/')) {
        folders.push_back(without_last_slash(words[0]));
      }
    }
  }
}

}  // namespace

Folders absolute_folders(std::string_view list) {
  Folders folders;
  for (const std::string_view entry : split(list, ":")) {
    std::string folder(entry);
    if (folder.starts_with('$')) {
      const size_t end = std::min(folder.find('/'), folder.size());
      const std::string value = setting(folder.substr(1, end - 1).c_str());
      if (value.empty()) continue;
      folder.replace(0, end, value);
    }
    if (folder.starts_with('/')) folders.push_back(without_last_slash(folder));
  }
  return folders;
}

Folders system_folders() {
  Folders folders = absolute_folders(setting("LD_LIBRARY_PATH"));
  add_configured_folders("/etc/ld.so.conf", 0, folders);
  folders.insert(folders.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return folders;
}

fs::path own_folder() {
  // The linker recorded the folder at load time, so this is right even after a relative dlopen() and a chdir().
  Dl_info info{};
  void* module = nullptr;
  std::array<char, PATH_MAX> origin{};
  if (dladdr1(reinterpret_cast<void*>(&own_folder), &info, &module, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(module, RTLD_DI_ORIGIN, origin.data()) != 0) {
    fail(KEEL_INTERNAL, "the dynamic linker does not know where libkeel is");
  }
  return without_last_slash(fs::path(origin.data()).lexically_normal().native());
}

std::string join(const Folders& folders) {
  std::string list;
  for (const fs::path& folder : folders) append_item(list, folder.native(), ":");
  return list;
}

}  // namespace keel
