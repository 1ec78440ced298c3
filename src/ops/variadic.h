// A variadic port is spelt out as one port per entry, so that nothing after this point needs to know of them.
#pragma once

#include "ops/operator.h"

namespace keel {

bool is_variadic(const keel_schema& schema);

// The operator as a use with so many inputs and outputs sees it. That is `op` itself, unless it is variadic.
SharedOperator spell_out(const SharedOperator& op, size_t input_count, size_t output_count);

// The most entries that a use can have for these ports.
size_t most_entries(std::span<const keel_port> ports);

}  // namespace keel
