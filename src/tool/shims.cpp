#include "shims.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "library.h"
#include "output.h"
#include "program.h"

namespace keel::tool {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

// Shims go with the library that they were built for, in keel/ beside it.
fs::path shim_folder() {
  Dl_info library{};
  dladdr(keel_version_string(), &library);
  return fs::canonical(library.dli_fname).parent_path() / "keel";
}

void append(const char* list, const std::string& item) {
  const std::string before = variable(list);
  const std::vector<std::string> items = split(before, ':');
  if (std::ranges::find(items, item) == items.end()) set_setting(list, before.empty() ? item : before + ":" + item);
}

bool is_usable(const fs::path& shim) {
  std::error_code unknown;
  if (!fs::exists(shim, unknown)) return false;
  if (shim.native().find(':') == std::string::npos) return true;
  complain("cannot load " + printable(shim.native()) + ", since a loader's list cannot hold a path with ':'");
  return false;
}

// Where the Ascend driver looks. Elsewhere, nothing is preloaded.
bool has_cann() {
  std::error_code unknown;
  return !variable("ASCEND_HOME_PATH").empty() || !variable("ASCEND_TOOLKIT_HOME").empty() ||
         fs::exists("/usr/local/Ascend", unknown);
}

}  // namespace

void enable_shims() {
  const fs::path folder = shim_folder();
  if (const fs::path layer = folder / "keel-shim-opencl.so"; is_usable(layer)) append("OPENCL_LAYERS", layer);

  const fs::path hook = folder / "keel-shim-acl-hook.so";
  if (!has_cann() || !is_usable(hook)) return;
  const bool has_blank = hook.native().find(' ') != std::string::npos;  // LD_PRELOAD is split at those too.
  if (has_blank) append("LD_LIBRARY_PATH", folder);
  append("LD_PRELOAD", has_blank ? hook.filename() : hook);
}

}  // namespace keel::tool
