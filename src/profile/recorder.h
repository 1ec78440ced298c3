// Where every thread's records go: into each trace that is recording.
#pragma once

#include <atomic>

#include "profile/record.h"

namespace keel {

class Recording;

// With the categories, in `wanted_records`.
inline constexpr uint32_t kVendorMarks = 1U << 31;
// Until KEEL_TRACE has been looked at, it asks for everything.
extern std::atomic<uint32_t> wanted_records;

inline bool tracing(uint32_t categories) noexcept {
  return (wanted_records.load(std::memory_order_relaxed) & categories) != 0;
}

void record(const Record& record) noexcept;
void count_dropped(uint32_t category) noexcept;
// It changes whenever a trace starts. What names a thread or a queue is recorded once for each value.
uint32_t trace_epoch() noexcept;

// Doing either again is harmless. After a stop, no thread touches the recording.
void start_recording(Recording& recording);
void stop_recording(Recording& recording) noexcept;
[[nodiscard]] bool is_recording(const Recording& recording) noexcept;
void want_vendor_marks(bool wanted);

// Starts the trace that KEEL_TRACE asks for, once in a process, and refuses settings that make no sense.
void check_trace_settings();
void unload_recorder() noexcept;

}  // namespace keel
