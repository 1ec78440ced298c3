// Reading files and folders.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace keel {

// Closes a descriptor, unless it is negative. One that outlasts a call is a shmem::Fd, which no forked child keeps.
struct OpenFile {
  explicit OpenFile(int opened) noexcept : descriptor(opened) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }

  const int descriptor;
};

// These throw a shortage, which a file stream would hide, and which ends the process in a directory_iterator.

// Empty if it cannot be read.
std::string read_text(const std::filesystem::path& file);
// The paths in it, in order. If it cannot be read, gives nothing and sets `errno`.
std::optional<std::vector<std::filesystem::path>> list_folder(const std::filesystem::path& folder);

}  // namespace keel
