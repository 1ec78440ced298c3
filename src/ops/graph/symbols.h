// Shapes with symbols in them: reading and writing them, and what can be said of their views before a run.
#pragma once

#include <string>
#include <vector>

#include "ops/program.h"

namespace keel {

// Reads a shape such as "tokens 9 64". A declaration adds the symbols that are new; a reshape may have one -1 instead.
std::vector<int64_t> parse_shape(std::string_view text, std::vector<std::string>& symbols, bool declaration);
// As keel_port::shape has it.
std::string shape_pattern(const Type& type, std::span<const std::string> symbols);

// Refuses a type that no sizes of its symbols would make valid.
void check_open_type(const Type& type);
Type sliced_type(const Type& source, const Slice& range);
// Works out the -1, if that is possible yet.
Type reshaped_open_type(const Type& source, std::span<const int64_t> shape);
// Whether a reshape merges no axes, and so is a view whatever the strides.
bool only_splits_axes(const Type& source, const Type& target);

}  // namespace keel
