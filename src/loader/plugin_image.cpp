#include "loader/plugin_image.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/linux.h"
#include "base/log.h"
#include "base/shortage.h"

namespace keel {
namespace {

constexpr int kImageFlags = RTLD_NOW | RTLD_LOCAL;

[[noreturn]] void fail_to_load(const std::string& path, const char* action) {
  const int code = errno;
  fail_if_short(code, format("load {}", path));
  fail(KEEL_UNAVAILABLE, "{}: could not {}: {}", path, action, std::generic_category().message(code));
}

// Where memory files called `name` are mapped.
std::vector<const void*> mappings_of(const std::string& name) {
  const std::string ending = format("/memfd:{} (deleted)", name);
  std::vector<const void*> starts;
  const std::string maps = read_text("/proc/self/maps");
  for (const std::string_view line : split(maps, "\n")) {
    if (!line.ends_with(ending)) continue;
    uintptr_t start = 0;
    std::from_chars(line.data(), line.data() + line.size(), start, 16);
    starts.push_back(std::bit_cast<const void*>(start));
  }
  return starts;
}

// Copies of Keel share no symbol, so a claim is a mapping with an agreed name, which no release may change. It takes no
// descriptor, and a forked child does not inherit it.
void* make_claim(const std::string& name, const std::string& path) {
  const OpenFile file(sys::create_sealable_memory(name.c_str()));
  void* claim = file.descriptor < 0 ? MAP_FAILED : mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.descriptor, 0);
  if (claim == MAP_FAILED) fail_to_load(path, "mark it as in use");
  madvise(claim, 1, MADV_DONTFORK);
  return claim;
}

int give_up_claim(void* claim) { return munmap(claim, 1); }

void* load_duplicate(const std::string& name, const std::string& path) {
  // One that could not be unloaded is used again, as the file's own image would be.
  const auto left_over = mappings_of(name);
  if (Dl_info info{}; !left_over.empty() && dladdr(left_over.front(), &info) != 0) {
    return dlopen(info.dli_fname, kImageFlags | RTLD_NOLOAD);
  }

  const OpenFile file(sys::create_sealable_memory(name.c_str()));
  if (file.descriptor < 0) fail_to_load(path, "duplicate it");
  // A debugger would take /proc/self for its own.
  std::string link = std::filesystem::canonical("/proc/self/fd") / std::to_string(file.descriptor);
  std::ofstream contents(link, std::ios::binary);
  if (!(contents << std::ifstream(path, std::ios::binary).rdbuf()).flush()) fail_to_load(path, "duplicate it");
  // The linker knows libraries by their names, and an earlier one may have come through this descriptor's number.
  while (void* namesake = dlopen(link.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(namesake);
    link.insert(0, "/.");
  }
  return dlopen(link.c_str(), kImageFlags);
}

}  // namespace

PluginImage::PluginImage(const std::string& path, const char* entry_name)
    : file_(path, kImageFlags), entry_(file_.find(entry_name)) {
  if (!entry_) fail(KEEL_UNAVAILABLE, "{} does not export {}", path, entry_name);

  // Claiming comes before looking, so two who come at once cannot both think themselves alone.
  std::string name;
  int image = -1;
  do {
    name = format("plugin-of-keel-{}-{}", entry_, ++image);
    claim_ = {make_claim(name, path), give_up_claim};
  } while (mappings_of(name).size() > 1);
  if (image == 0) return;

  log(KEEL_LOG_INFO, "{} is in use in this process already, so a duplicate is loaded", path);
  duplicate_ = {load_duplicate(format("{}-{:x}", name, std::hash<std::string>()(file_.path())), path), dlclose};
  if (!duplicate_) {
    const char* reason = dlerror();
    fail(KEEL_UNAVAILABLE, "{} is in use by another copy of Keel, and a duplicate did not load: {}", path,
         reason ? reason : "it is being unloaded");
  }
  entry_ = dlsym(duplicate_.get(), entry_name);
  if (!entry_) fail(KEEL_UNAVAILABLE, "{} has been replaced by a file that does not export {}", path, entry_name);
}

}  // namespace keel
