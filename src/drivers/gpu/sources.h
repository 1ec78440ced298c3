// The text that a device's compiler is given.
#pragma once

#include "drivers/gpu/device.h"
#include "drivers/gpu/plan.h"

namespace keel::gpu {

struct SourceFile {
  std::string_view name;
  std::string_view text;
};
// The build makes it for each driver, from the files that its meson.build lists.
std::span<const SourceFile> source_files();

// Gives the entry point for a call, and fills in the dispatch's words and places.
std::string write_entry(const Traits& traits, const Kernel& kernel, std::span<const Argument> arguments,
                        bool specialised, Dispatch& dispatch);

// The dialect, the kernel's file and its entry point. Each `#include "NAME"` is replaced, the first time by that file.
// Each file's text follows a #line with its name.
std::string whole_source(const Traits& traits, const Kernel& kernel, const std::string& entry);

}  // namespace keel::gpu
