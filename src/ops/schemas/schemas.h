// The built-in operators. To add one, define it and list it in its family's file.
#pragma once

#include "ops/operator.h"

namespace keel::schemas {

inline constexpr uint32_t kOptional = KEEL_PORT_OPTIONAL;
inline constexpr uint32_t kVariadic = KEEL_PORT_VARIADIC;
inline constexpr const char* kFloatNames = "f32 f16 bf16";
inline constexpr const char* kTypeNames = "f32 f16 bf16 f64 i8 u8 i32 i64 bool";
inline constexpr spec::Range kAnyAxis{-KEEL_MAX_RANK, KEEL_MAX_RANK - 1};

using Family = std::span<const Operator>;
Family arithmetic_family();
Family attention_family();
Family collectives_family();
Family movement_family();
Family normalization_family();
Family positions_family();
Family products_family();
Family quantization_family();
Family reductions_family();
Family routing_family();
Family sampling_family();
Family shapes_family();

inline constexpr Family (*kFamilies[])() = {
    arithmetic_family, attention_family,    collectives_family, movement_family, normalization_family, positions_family,
    products_family,   quantization_family, reductions_family,  routing_family,  sampling_family,      shapes_family};

}  // namespace keel::schemas
