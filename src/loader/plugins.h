// Finding plugin files.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "loader/folders.h"

namespace keel {

// KEEL_PLUGIN_PATH, then the folder "keel" beside the library.
Folders plugin_folders();

// The files called keel-KIND-NAME.so, by NAME. An earlier folder hides a later one.
std::map<std::string, std::filesystem::path> find_plugins(std::string_view kind, const Folders& folders);

}  // namespace keel
