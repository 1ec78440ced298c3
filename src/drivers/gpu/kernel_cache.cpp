#include "drivers/gpu/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/files.h"
#include "base/settings.h"
#include "drivers/common/plugin.h"

namespace keel::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".kernel";

std::string digest(std::string_view text) { return format("{:016x}", std::hash<std::string_view>()(text)); }

fs::path file_for(const fs::path& folder, const std::string& key) { return folder / (digest(key) += kExtension); }

// What is in it gets run, so nobody else may be able to write there.
void require_private(const fs::path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    refuse("it is not this user's own, or others may write to it");
  }
}

// Removes the files that were written longest ago.
void keep_small(const fs::path& folder) {
  constexpr uintmax_t kMostBytes = 512 << 20;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  for (const fs::path& path : list_folder(folder).value_or(std::vector<fs::path>())) {
    std::error_code gone;  // Another process may be doing the same.
    const uintmax_t bytes = fs::file_size(path, gone);
    if (!gone && path.extension() == kExtension) files.emplace_back(fs::last_write_time(path, gone), bytes, path);
  }
  std::ranges::sort(files, std::greater());
  for (uintmax_t total = 0; const auto& [written, bytes, path] : files) {
    total += bytes;
    if (total > kMostBytes) fs::remove(path);
  }
}

template <class Body>
void in_cache(const Body& body) noexcept {
  guard([&] {
    const fs::path folder = kernel_cache_folder();
    if (folder.empty() || guard([&] { body(folder); }) == KEEL_OK) return;
    services->log(KEEL_LOG_WARNING, format("kernels are not cached in {}: {}", folder.string(), last_error()).c_str());
  });
}

}  // namespace

fs::path kernel_cache_folder() {
  if (choice_setting("KEEL_KERNEL_CACHE") == "off") return {};
  const std::pair<const char*, const char*> places[] = {
      {"KEEL_KERNEL_CACHE", ""}, {"XDG_CACHE_HOME", "keel/kernels"}, {"HOME", ".cache/keel/kernels"}};
  for (const auto& [name, below] : places) {
    const fs::path folder = setting(name);
    if (folder.is_absolute()) return *below ? folder / below : folder;
    if (!folder.empty() && !*below) refuse("{}: expected an absolute path or off, got '{}'", name, folder.string());
  }
  return {};
}

std::optional<std::string> find_binary(const std::string& key) noexcept {
  std::optional<std::string> found;
  in_cache([&](const fs::path& folder) {
    const std::string whole = read_text(file_for(folder, key));
    if (whole.empty()) return;
    require_private(folder);
    const size_t header = key.size() + digest("").size();
    if (whole.size() < header) return;
    std::string binary = whole.substr(header);
    if (whole.starts_with(key + digest(binary))) found = std::move(binary);
  });
  return found;
}

void store_binary(const std::string& key, const std::string& binary) noexcept {
  in_cache([&](const fs::path& folder) {
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    require_private(folder);
    static std::once_flag trimmed;
    std::call_once(trimmed, keep_small, folder);
    const std::string whole = key + digest(binary) + binary;
    const fs::path path = file_for(folder, key);
    AtomicFile file(path.c_str());
    file.write(whole.data(), whole.size());
    file.commit();
  });
}

}  // namespace keel::gpu
