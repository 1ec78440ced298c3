// The control groups whose limits bind this process.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace keel {

// The folders of this process's cgroup and its ancestors, in either version, that may hold `controller`'s files.
std::vector<std::filesystem::path> cgroup_folders(std::string_view controller);

}  // namespace keel
