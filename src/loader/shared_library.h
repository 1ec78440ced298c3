// A loaded shared library.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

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

}  // namespace keel
