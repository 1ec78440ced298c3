#include "base/settings.h"

#include <cstdlib>

namespace keel {

std::string setting(const char* name) {
  const char* value = secure_getenv(name);
  return std::string(trimmed(value ? value : ""));
}

std::string choice_setting(const char* name) { return lower_case(setting(name)); }

}  // namespace keel
