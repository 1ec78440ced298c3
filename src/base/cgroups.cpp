#include "base/cgroups.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace keel {

namespace fs = std::filesystem;

// Lines are "ID:CONTROLLERS:PATH"; version 2 names no controllers.
std::vector<fs::path> cgroup_folders(std::string_view controller) {
  std::vector<fs::path> folders;
  const std::string membership = read_text("/proc/self/cgroup");
  for (const std::string_view line : split(membership, "\n")) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    const auto names = split(controllers, ",");
    if (!names.empty() && std::ranges::find(names, controller) == names.end()) continue;
    // With no slash at its end, after which libstdc++ 12's operator/ frees twice if memory runs out.
    folders.emplace_back(format("/sys/fs/cgroup{}{}", controllers.empty() ? "" : "/", controllers));
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

}  // namespace keel
