// What NVIDIA's libraries have in common: where they are.
#pragma once

#include <filesystem>

#include "drivers/common/vendor_calls.h"

namespace keel::cuda {

struct Whereabouts {
  const char* name;     // For reports.
  std::string files;    // Separated by ':'.
  const char* package;  // Its folder among NVIDIA's Python packages, such as "cublas"; null for the driver.
  const char* setting;  // Its folders replace the search. Where this is null or unset, KEEL_CUDA_PATH's do.
  const char* feature;  // What is lost if it does not load; null if the driver is.
};

// The folders of the libraries in this process whose file names start so.
std::vector<std::filesystem::path> folders_of_loaded(std::string_view prefix);

// A copy that the process has already comes first, then Python's packages, the toolkit and the system's folders.
class Library : public VendorCalls {
 public:
  explicit Library(Whereabouts where);

  // What is to be found depends on the process as it is now.
  void find_and_load();
  void find_and_load(std::string files);

 private:
  Whereabouts where_;
  std::string folders_;
};

}  // namespace keel::cuda
