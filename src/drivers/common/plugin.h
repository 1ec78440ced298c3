// What every plugin does between Keel's tables and its own exceptions.
#pragma once

#include <keel/driver.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/services.h"

namespace keel {

// Throws what a callback of Keel's, such as keel_prepare_args::charge, reported.
void check_keel(keel_status status);

struct Reporter {
  void integer(const char* name, int64_t value) const {
    const keel_attr fact{.name = name, .kind = KEEL_ATTR_INT, .integer = value};
    add(sink, &fact);
  }
  void text(const char* name, const std::string& value) const {
    const keel_attr fact{.name = name, .kind = KEEL_ATTR_TEXT, .text = value.c_str()};
    add(sink, &fact);
  }

  keel_fact_fn add;
  void* sink;
};

// Has `keel info` say that this installation lacks a feature. Call it while libraries are being loaded.
void lose_feature(std::string_view feature, std::string_view why);
// Fails with KEEL_UNSUPPORTED if it does.
void require_feature(std::string_view feature);
[[nodiscard]] bool has_feature(std::string_view feature);
void report_lost_features(keel_fact_fn add, void* sink);
void forget_lost_features();

}  // namespace keel
