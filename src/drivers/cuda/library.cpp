#include "drivers/cuda/library.h"

#include <link.h>

#include <algorithm>

#include "base/settings.h"

namespace keel::cuda {
namespace {

namespace fs = std::filesystem;

// Where containers and WSL put the host's driver.
constexpr const char* kDriverFolders = "/usr/local/nvidia/lib64:/usr/lib/wsl/lib";
constexpr const char* kToolkitFolders = "$CUDA_HOME/lib64:$CUDA_PATH/lib64:$CONDA_PREFIX/lib:/usr/local/cuda/lib64";

std::vector<fs::path> loaded_libraries() {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        if (library->dlpi_name[0] != '/') return 0;
        return guard([&] { static_cast<std::vector<fs::path>*>(found)->emplace_back(library->dlpi_name); });
      },
      &paths);
  return paths;
}

void add_once(std::vector<fs::path>& folders, const fs::path& folder) {
  if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
}

// Any extension module that is loaded, Keel's own or NumPy's, shows where this Python keeps its packages.
std::vector<fs::path> python_package_folders() {
  std::vector<fs::path> folders;
  for (const fs::path& library : loaded_libraries()) {
    for (fs::path folder = library; folder.has_relative_path(); folder = folder.parent_path()) {
      if (folder.filename() == "site-packages" || folder.filename() == "dist-packages") add_once(folders, folder);
    }
  }
  return folders;
}

std::string folders_for(const Whereabouts& where) {
  std::vector<fs::path> folders;
  for (const std::string_view file : split(where.files, ":")) {
    for (const fs::path& folder : folders_of_loaded(file)) add_once(folders, folder);
  }
  if (where.package) {
    for (const fs::path& packages : python_package_folders()) {
      add_once(folders, packages / "nvidia/cu13/lib");
      add_once(folders, packages / "nvidia" / where.package / "lib");
    }
  }
  std::string list;
  for (const fs::path& folder : folders) append_item(list, folder.native(), ":");
  append_item(list, where.package ? kToolkitFolders : kDriverFolders, ":");
  return list;
}

const char* setting_for(const Whereabouts& where) {
  constexpr const char* kCommon = "KEEL_CUDA_PATH";
  return !where.setting || (setting(where.setting).empty() && !setting(kCommon).empty()) ? kCommon : where.setting;
}

}  // namespace

std::vector<fs::path> folders_of_loaded(std::string_view prefix) {
  std::vector<fs::path> folders;
  for (const fs::path& library : loaded_libraries()) {
    if (library.filename().native().starts_with(prefix)) add_once(folders, library.parent_path());
  }
  return folders;
}

Library::Library(Whereabouts where)
    : VendorCalls({.vendor = "CUDA", .name = where.name, .flags = KEEL_LIBRARY_SYSTEM, .feature = where.feature}),
      where_(std::move(where)) {}

void Library::find_and_load() {
  folders_ = folders_for(where_);
  look_for(where_.files.c_str(), folders_.c_str(), setting_for(where_));
  load();
}

void Library::find_and_load(std::string files) {
  where_.files = std::move(files);
  find_and_load();
}

}  // namespace keel::cuda
