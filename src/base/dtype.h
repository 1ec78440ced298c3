// Element types.
#pragma once

#include <keel/schema.h>
#include <keel/tensor.h>

#include <array>
#include <string>
#include <string_view>

#include "base/text.h"

namespace keel {

struct DtypeInfo {
  const char* name;
  int64_t size;
};

inline constexpr std::array<DtypeInfo, 10> kDtypes = {{{"unknown", 0},
                                                       {"f32", 4},
                                                       {"f16", 2},
                                                       {"bf16", 2},
                                                       {"f64", 8},
                                                       {"i8", 1},
                                                       {"u8", 1},
                                                       {"i32", 4},
                                                       {"i64", 8},
                                                       {"bool", 1}}};

constexpr bool is_dtype(keel_dtype dtype) { return dtype > 0 && dtype < std::ssize(kDtypes); }
constexpr const char* dtype_name(keel_dtype dtype) { return kDtypes[is_dtype(dtype) ? dtype : 0].name; }
constexpr int64_t dtype_size(keel_dtype dtype) { return kDtypes[is_dtype(dtype) ? dtype : 0].size; }

constexpr keel_dtype dtype_named(std::string_view name) {
  for (keel_dtype dtype = 1; is_dtype(dtype); ++dtype) {
    if (name == dtype_name(dtype)) return dtype;
  }
  return KEEL_DTYPE_NONE;
}

// Sets of types, as schemas have them.
using DtypeSet = decltype(keel_port::dtypes);
inline constexpr DtypeSet kF32 = KEEL_DTYPE_BIT(KEEL_F32);
inline constexpr DtypeSet kI8 = KEEL_DTYPE_BIT(KEEL_I8);
inline constexpr DtypeSet kU8 = KEEL_DTYPE_BIT(KEEL_U8);
inline constexpr DtypeSet kI32 = KEEL_DTYPE_BIT(KEEL_I32);
inline constexpr DtypeSet kI64 = KEEL_DTYPE_BIT(KEEL_I64);
inline constexpr DtypeSet kBool = KEEL_DTYPE_BIT(KEEL_BOOL);
inline constexpr DtypeSet kFloats = kF32 | KEEL_DTYPE_BIT(KEEL_F16) | KEEL_DTYPE_BIT(KEEL_BF16);
inline constexpr DtypeSet kIndices = kI32 | kI64;
inline constexpr DtypeSet kIntegers = kIndices | kI8 | kU8;
inline constexpr DtypeSet kAnyType = kFloats | kIntegers | kBool | KEEL_DTYPE_BIT(KEEL_F64);

constexpr bool is_in(DtypeSet dtypes, keel_dtype dtype) { return (dtypes & KEEL_DTYPE_BIT(dtype)) != 0; }

inline std::string dtype_names(DtypeSet dtypes) {
  std::string names;
  for (keel_dtype dtype = 1; is_dtype(dtype); ++dtype) {
    if (is_in(dtypes, dtype)) append_item(names, dtype_name(dtype), " or ");
  }
  return names;
}

}  // namespace keel
