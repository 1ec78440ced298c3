// The subcommands. Each returns all that it has to print, or throws.
#pragma once

#include <optional>
#include <string>

namespace keel::tool {

enum class Format { text, json, markdown };

// Drivers, their devices and their vendor libraries.
std::string info(Format format);

// The schema of one operator, or of all.
std::string ops(const std::optional<std::string>& name, Format format);

// The ports, metadata and contents of a model file.
std::string inspect(const std::string& path, bool with_constants, Format format);

}  // namespace keel::tool
