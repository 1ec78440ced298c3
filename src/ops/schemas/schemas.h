// The built-in operators. To add one: define it in its family's file, declare it here, and list it in operator.cpp.
#pragma once

#include "ops/operator.h"

namespace keel::schemas {

inline constexpr uint32_t kOptional = KEEL_PORT_OPTIONAL;
inline constexpr const char* kFloatNames = "f32 f16 bf16";
inline constexpr const char* kTypeNames = "f32 f16 bf16 f64 i8 u8 i32 i64 bool";
inline constexpr spec::Range kAnyAxis{-KEEL_MAX_RANK, KEEL_MAX_RANK - 1};

// movement.cpp
extern const Operator kFill;
extern const Operator kGather;
// arithmetic.cpp
extern const Operator kActivation;
extern const Operator kElementwise;
extern const Operator kLinear;
// normalization.cpp
extern const Operator kLayerNorm;
extern const Operator kRmsNorm;
extern const Operator kSoftmax;
// positions.cpp
extern const Operator kDynamicNtk;
extern const Operator kRope;
// attention.cpp
extern const Operator kPagedAttention;
extern const Operator kReshapeAndCache;
// sampling.cpp
extern const Operator kTopkToppSampling;

}  // namespace keel::schemas
