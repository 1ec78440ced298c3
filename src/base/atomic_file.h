// A file that replaces another wholly or not at all.
#pragma once

#include <cstddef>
#include <filesystem>

namespace keel {

class AtomicFile {
 public:
  // A symbolic link is followed. A file that is replaced passes its permissions on.
  explicit AtomicFile(const char* path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  // Without a commit, it leaves nothing behind.
  ~AtomicFile();

  void write(const void* data, size_t bytes);
  void commit();

 private:
  [[noreturn]] void fail_with(int code) const;

  const char* name_;  // For messages.
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace keel
