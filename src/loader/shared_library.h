// A loaded shared library.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

class SharedLibrary {
 public:
  // `path` is absolute. Fails with KEEL_UNAVAILABLE.
  SharedLibrary(const std::filesystem::path& path, int dlopen_flags);

  [[nodiscard]] void* find(const std::string& symbol) const noexcept;
  [[nodiscard]] const std::string& path() const noexcept { return path_; }

 private:
  struct Close {
    void operator()(void* handle) const noexcept;
  };
  std::string path_;
  std::unique_ptr<void, Close> handle_;
};

using Folders = std::vector<std::filesystem::path>;

// The absolute folders in a ':' list, with a leading $VARIABLE expanded. Code never comes from the working directory.
Folders absolute_folders(std::string_view list);
// Where the dynamic linker looks: LD_LIBRARY_PATH, the folders of ld.so.conf, and its own.
Folders system_folders();
// The folder that libkeel was loaded from.
std::filesystem::path own_folder();
std::string join(const Folders& folders);

}  // namespace keel
