// What the rules of operators on quantised tensors share.
#pragma once

#include "ops/signature.h"

namespace keel::schemas {

inline constexpr keel_attr_spec kBits =
    spec::integer("bits", 8, {4, 8}, "8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.");

// The attribute `bits`.
int64_t bits_of(const Signature& s);
// How many codes lie along the last axis of a port, whose type must go with `bits`.
int64_t code_count(const Signature& s, std::string_view port);

}  // namespace keel::schemas
