// A plugin's code and globals, for one user alone.
//
// A plugin keeps its services in a global, and the dynamic linker gives everyone who opens a file the same image. So
// when another copy of Keel in this process is using the file, or this one is under another name, it is loaded again
// from a duplicate in memory.
#pragma once

#include <memory>
#include <string>

#include "loader/shared_library.h"

namespace keel {

class PluginImage {
 public:
  // Fails with KEEL_UNAVAILABLE.
  PluginImage(const std::string& path, const char* entry_name);

  [[nodiscard]] void* entry() const noexcept { return entry_; }

 private:
  using Held = std::unique_ptr<void, int (*)(void*)>;

  Held claim_{nullptr, nullptr};  // First, so that it is given up only once the image is.
  SharedLibrary file_;            // It also keeps the libraries that a duplicate needs, which has no $ORIGIN.
  Held duplicate_{nullptr, nullptr};
  void* entry_;
};

}  // namespace keel
