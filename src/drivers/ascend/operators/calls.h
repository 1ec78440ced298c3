// The aclnn operators that mappings can use.
#pragma once

#include <keel/tensor.h>

#include <bitset>

#include "vendor/cann/aclnn.h"

namespace keel::ascend::nn {

#define KEEL_ACLNN_ENUMERATOR(X, Name, ...) Name,
enum class Call : uint8_t { CANN_ACLNN_OPERATORS(KEEL_ACLNN_ENUMERATOR, ) };
#undef KEEL_ACLNN_ENUMERATOR

#define KEEL_ACLNN_NAME(X, Name, ...) "aclnn" #Name,
inline constexpr const char* kCallNames[] = {CANN_ACLNN_OPERATORS(KEEL_ACLNN_NAME, )};
#undef KEEL_ACLNN_NAME

using CallSet = std::bitset<std::size(kCallNames)>;

constexpr const char* name_of(Call call) { return kCallNames[static_cast<size_t>(call)]; }

constexpr aclDataType data_type_of(keel_dtype dtype) {
  constexpr aclDataType kTypes[] = {ACL_DT_UNDEFINED, ACL_FLOAT, ACL_FLOAT16, ACL_BF16,  ACL_DOUBLE,
                                    ACL_INT8,         ACL_UINT8, ACL_INT32,   ACL_INT64, ACL_BOOL};
  return kTypes[dtype];
}

}  // namespace keel::ascend::nn
