// A target is one parser. Each file here defines one, and main.cpp lists them.
#pragma once

#include <cstdint>
#include <span>

namespace keel::fuzz {

struct Target {
  const char *name;
  int64_t short_run;  // In rounds.
  void (*round)();
  // Parts of outcomes and of refusals. A run that lacks one has stopped short of the parser's depths, and fails.
  std::span<const char *const> depths;
  void (*open)() = [] {};
  void (*close)() = [] {};
};

extern const Target kAddresses, kBoard, kFarLetters, kFrames, kHcclFrames, kLetters, kLinks, kMeetings, kOptions,
    kSettings, kSharing, kTokens, kTraces;

}  // namespace keel::fuzz
