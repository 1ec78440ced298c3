// Settings from the environment. A privileged (setuid) process sees none.
#pragma once

#include <string>

#include "base/parsing.h"

namespace keel {

// Without the blanks around it; empty if unset.
std::string setting(const char* name);

// A setting that names one of several choices, in lower case.
std::string choice_setting(const char* name);

}  // namespace keel
