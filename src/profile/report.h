// What is made of recordings: a summary, and a file for trace viewers.
#pragma once

#include <list>

#include "base/facts.h"
#include "profile/recording.h"

namespace keel {

void summarize(const std::list<Recording>& recordings, Facts& facts);
void write_trace_json(const std::list<Recording>& recordings, const char* path);

}  // namespace keel
