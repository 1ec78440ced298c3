// What a trace is made of, as it lies in memory or in a file. Any change here needs a new kRecordingVersion.
//
// A recording is a row of chunks, of which the first is its header. A chunk has records until one whose first word is
// 0. That word is written last, so whatever a crash leaves behind is whole. Each chunk stands alone.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/fixed_text.h"

namespace keel {

inline constexpr uint32_t kRecordingVersion = 1;
inline constexpr int64_t kChunkBytes = 8192;
inline constexpr size_t kLongestText = 1024;

// What can be asked for, as bits.
inline constexpr uint32_t kCommands = 1;
inline constexpr uint32_t kNodes = 2;
inline constexpr uint32_t kMessages = 4;
inline constexpr uint32_t kMemory = 8;
inline constexpr uint32_t kMarks = 16;
inline constexpr uint32_t kEverything = 31;

enum class RecordKind : uint8_t {
  // The first three go as KEEL_MARK_..., and so do the next.
  mark,
  range_begin,
  range_end,
  queue_mark,
  queue_range_begin,
  queue_range_end,
  stop,  // Ends every range, since what happens before the next start is not known.
  thread_name,
  queue_name,  // Its detail is its device.
  submit,
  launch,
  copy,
  callback,
  preempted,
  node,
  message,
  memory,
  count,
};

constexpr bool has_body(RecordKind kind) { return kind > RecordKind::range_end; }

constexpr uint32_t category_of(RecordKind kind) {
  if (kind <= RecordKind::queue_range_end) return kMarks;
  if (kind <= RecordKind::queue_name) return kEverything;
  if (kind <= RecordKind::preempted) return kCommands;
  return kind == RecordKind::node ? kNodes : kind == RecordKind::message ? kMessages : kMemory;
}

// Flags.
inline constexpr uint8_t kFirst = 1;     // Of its command's launches.
inline constexpr uint8_t kFinished = 2;  // No later launch goes on with it.
inline constexpr uint8_t kFailed = 4;
inline constexpr uint8_t kHasNodes = 8;  // Its time is also in records of nodes.
// In place of its texts it has a uint16_t: how far before it they lie in its chunk.
inline constexpr uint8_t kEarlierTexts = 128;

struct RecordWord {
  uint16_t bytes;  // Of the whole record: a multiple of 8.
  RecordKind kind;
  uint8_t flags;
  int32_t thread;
};

struct RecordBody {
  int64_t end_ns = 0;
  int64_t queue = 0;
  uint64_t number = 0;  // A command's place in its queue, a node's in its graph, or a message's tag.
  int64_t flops = 0;
  int64_t bytes = 0;
};

// In a recording it is the word, the start, any body, and the two texts, each ended by NUL.
struct Record {
  RecordKind kind = RecordKind::mark;
  uint8_t flags = 0;
  int32_t thread = 0;  // The recorder fills this in.
  int64_t start_ns = 0;
  RecordBody body;
  std::string_view name;
  std::string_view detail;
};

struct RecordingHeader {
  uint64_t magic;
  uint32_t version;
  uint32_t categories;
  int64_t pid;
  FixedText<64> command;
  // These change, atomically.
  int64_t chunks;  // That have been handed out.
  int64_t dropped;
  int64_t error;  // The errno that kept its file from growing.
};

}  // namespace keel
