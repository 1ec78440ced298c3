// The names and tables that writing and reading a header share.
#pragma once

#include <array>

#include "ops/graph/step.h"

namespace keel::file_format {

inline constexpr int64_t kVersion = 1;

inline constexpr const char* kExtras = "__metadata__";
inline constexpr const char* kVersionKey = "keel.format";
inline constexpr const char* kWriterKey = "keel.writer";
inline constexpr const char* kGraphKey = "keel.graph";
inline constexpr const char* kMetadataKey = "keel.metadata";

// By keel_dtype, as safetensors spells them.
inline constexpr std::array<std::string_view, kDtypes.size()> kStoredTypes = {"",   "F32", "F16", "BF16", "F64",
                                                                              "I8", "U8",  "I32", "I64",  "BOOL"};
// By KEEL_ATTR_ kind.
inline constexpr std::array<std::string_view, KEEL_ATTR_HANDLE> kValueKinds = {"",     "int",  "real",
                                                                               "text", "ints", "reals"};

struct StepForm {
  std::string_view kind;
  std::string_view fields;
};

// By GraphStep::Kind.
inline constexpr std::array<StepForm, 10> kStepForms = {{
    {"input", "name dtype shape result"},
    {"state", "name dtype shape result"},
    {"constant", "name tensor result"},
    {"node", "op attrs inputs targets results"},
    {"reshape", "value shape result"},
    {"slice", "value range result"},
    {"permute", "value axes result"},
    {"output", "name value"},
    {"expect", "name value shape result"},
    {"renew", "value result"},
}};

}  // namespace keel::file_format
