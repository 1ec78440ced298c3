// Shapes with symbols in them: reading and writing them, and what can be said of their views before a run.
#pragma once

#include <string>
#include <vector>

#include "ops/program.h"

namespace keel {

inline constexpr std::string_view kShapeSeparators = " ,\t\r\n";

enum class ShapeUse : uint8_t {
  port,         // Adds the symbols that are new.
  expectation,  // Adds the inner symbols that are new.
  reshape,      // May have one -1.
};

// One that nesting made, such as $1. It takes its size from a value, not from a port.
inline bool is_inner_symbol(std::string_view word) { return word.starts_with('$'); }
// Reads a shape such as "tokens 9 64".
std::vector<int64_t> parse_shape(std::string_view text, std::vector<std::string>& symbols, ShapeUse use);
// As keel_port::shape has it.
std::string shape_pattern(const Type& type, std::span<const std::string> symbols, const char* open = "?");

// Refuses a type that no sizes of its symbols would make valid.
void check_open_type(const Type& type);
Type sliced_type(const Type& source, const Slice& range);
// Works out the -1, if that is possible yet.
Type reshaped_open_type(const Type& source, std::span<const int64_t> shape);
// Whether a reshape merges no axes, and so is a view whatever the strides.
bool only_splits_axes(const Type& source, const Type& target);

}  // namespace keel
