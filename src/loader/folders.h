// The folders in which libraries and plugins are looked for.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

using Folders = std::vector<std::filesystem::path>;

// The absolute folders in a ':' list, with a leading $VARIABLE expanded. Code never comes from the working directory.
Folders absolute_folders(std::string_view list);
// Where the dynamic linker looks: LD_LIBRARY_PATH, the folders of ld.so.conf, and its own.
Folders system_folders();
// The folder that libkeel was loaded from.
std::filesystem::path own_folder();
std::string join(const Folders& folders);

}  // namespace keel
