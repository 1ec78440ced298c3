#include "profile/recorder.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/fixed_text.h"
#include "base/linux.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/time.h"
#include "profile/recording.h"

namespace keel {
namespace {

constexpr size_t kMostRecordings = 4;
constexpr uint32_t kDesks = Recording::kWriters;

// Where a thread writes. Threads come and go unannounced, so they borrow desks and own nothing.
struct alignas(64) Desk {
  struct Sheet {
    Recording* recording = nullptr;
    uint32_t categories = 0;
    std::byte* next = nullptr;
    std::byte* end = nullptr;
    std::array<uint16_t, 64> texts{};  // Guesses, by a detail's address, of how far before `end` its texts lie.
  };

  bool try_lock() noexcept { return !taken.exchange(true, std::memory_order_acquire); }
  void lock() noexcept {
    while (!try_lock()) sched_yield();
  }
  void unlock() noexcept { taken.store(false, std::memory_order_release); }

  std::atomic<bool> taken{false};
  uint32_t sheet_count = 0;
  std::array<Sheet, kMostRecordings> sheets;
};

// These are static, so a thread that is making a mark while the process exits touches nothing that is freed.
constinit std::array<Desk, kDesks> desks;
std::atomic<uint32_t> next_desk{0};
std::atomic<uint32_t> epoch{0};
std::atomic<uint32_t> ready_generation{0};  // One more than that of the process which has looked at its settings.

bool is_ready() noexcept { return ready_generation.load(std::memory_order_acquire) == fork_generation() + 1; }

struct Recorder {
  bool has_desks = false;
  std::recursive_mutex mutex;
  std::vector<Recording*> recordings;
  std::unique_ptr<Recording> of_settings;
  std::optional<Error> refusal;  // Of the settings.
  bool vendor_marks = false;

  void publish() noexcept {
    uint32_t wanted = (vendor_marks ? kVendorMarks : 0) | (is_ready() ? 0 : kEverything);
    for (const Recording* recording : recordings) wanted |= recording->categories();
    wanted_records.store(wanted);
  }
};

constinit PerProcess<Recorder> recorder;

// In a forked child the desks are as the parent's threads left them, and nobody uses them until it is ready.
std::unique_lock<std::recursive_mutex> lock_with_desks(Recorder& all) {
  std::unique_lock lock(all.mutex);
  if (std::exchange(all.has_desks, true) || fork_generation() == 0) return lock;
  for (Desk& desk : desks) std::construct_at(&desk);
  ++epoch;
  return lock;
}

struct Writer {
  uint32_t epoch;
  uint32_t desk;
  int32_t thread;
};
thread_local Writer writer;

uint16_t& guess_for(Desk::Sheet& sheet, std::string_view detail) noexcept {
  return sheet.texts[reinterpret_cast<uintptr_t>(detail.data()) * uint64_t{0x9E3779B97F4A7C15} >> 58];
}

// How far back the chunk has these texts already, or 0. Shapes repeat, and are most of what there is to write.
uint16_t distance_to(Desk::Sheet& sheet, std::string_view name, std::string_view detail) noexcept {
  const ptrdiff_t distance = guess_for(sheet, detail) - (sheet.end - sheet.next);
  if (distance < std::ssize(name) + std::ssize(detail) + 2) return 0;
  const char* const there = reinterpret_cast<const char*>(sheet.next) - distance;
  const auto is_at = [](const char* at, std::string_view text) {
    return std::string_view(at, text.size()) == text && at[text.size()] == 0;
  };
  return is_at(there, name) && is_at(there + name.size() + 1, detail) ? static_cast<uint16_t>(distance) : 0;
}

void write(Desk::Sheet& sheet, const Record& record, int32_t thread) noexcept {
  const std::string_view name = shortened(record.name, kLongestText);
  const std::string_view detail = shortened(record.detail, kLongestText);
  const size_t body_bytes = has_body(record.kind) ? sizeof record.body : 0;
  const auto size_with = [&](size_t rest) {
    return (sizeof(RecordWord) + sizeof record.start_ns + body_bytes + rest + 7) / 8 * 8;
  };
  const size_t whole_bytes = size_with(name.size() + detail.size() + 2);
  if (static_cast<size_t>(sheet.end - sheet.next) < whole_bytes) {
    std::byte* const chunk = sheet.recording->take_chunk();
    if (!chunk) return sheet.recording->count_drop();
    sheet.next = chunk;
    sheet.end = chunk + kChunkBytes;
  }
  const uint16_t distance = detail.empty() ? 0 : distance_to(sheet, name, detail);
  const size_t bytes = distance != 0 ? size_with(sizeof distance) : whole_bytes;
  std::byte* const first = std::exchange(sheet.next, sheet.next + bytes);
  std::byte* at = first + sizeof(RecordWord);
  const auto put = [&](const void* data, size_t count) {
    if (count > 0) std::memcpy(std::exchange(at, at + count), data, count);
  };
  put(&record.start_ns, sizeof record.start_ns);
  if (body_bytes > 0) put(&record.body, sizeof record.body);
  RecordWord word{static_cast<uint16_t>(bytes), record.kind, record.flags, thread};
  if (distance != 0) {
    word.flags |= kEarlierTexts;
    put(&distance, sizeof distance);
  } else {
    if (!detail.empty()) guess_for(sheet, detail) = static_cast<uint16_t>(sheet.end - at);
    put(name.data(), name.size());
    ++at;  // A chunk starts as zeros, which end the texts.
    put(detail.data(), detail.size());
  }
  std::atomic_ref(*reinterpret_cast<uint64_t*>(first)).store(std::bit_cast<uint64_t>(word), std::memory_order_release);
}

// Calls `body` for each sheet that takes the category.
template <class Body>
void at_a_desk(Writer& self, uint32_t category, const Body& body) noexcept {
  for (uint32_t tries = 1; !desks[self.desk].try_lock(); ++tries) {
    self.desk = (self.desk + 1) % kDesks;
    if (tries % kDesks == 0) sched_yield();
  }
  Desk& desk = desks[self.desk];
  for (Desk::Sheet& sheet : std::span(desk.sheets).first(desk.sheet_count)) {
    if ((sheet.categories & category) != 0) body(sheet);
  }
  desk.unlock();
}

[[gnu::cold]] void introduce(Writer& self) noexcept {
  self = {epoch.load(), self.thread == 0 ? next_desk++ % kDesks : self.desk, sys::thread_id()};
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  record({.kind = RecordKind::thread_name, .name = name.data()});
}

std::unique_ptr<Recording> recording_of_settings() {
  const std::string folder = setting("KEEL_TRACE");
  if (folder.empty()) return nullptr;
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
    refuse("KEEL_TRACE: expected a folder that exists, got '{}'", folder);
  }
  const std::string categories = choice_setting("KEEL_TRACE_RECORD");
  std::vector<keel_attr> options = {{.name = "folder", .kind = KEEL_ATTR_TEXT, .text = folder.c_str()},
                                    {.name = "record", .kind = KEEL_ATTR_TEXT, .text = categories.c_str()}};
  if (const std::string text = setting("KEEL_TRACE_CAPACITY"); !text.empty()) {
    const std::optional<int64_t> bytes = parse_integer(text);
    if (!bytes) refuse("KEEL_TRACE_CAPACITY: expected a number of bytes, got '{}'", text);
    options.push_back({.name = "capacity", .kind = KEEL_ATTR_INT, .integer = *bytes});
  }
  try {
    return std::make_unique<Recording>(options);
  } catch (const Error& error) {
    if (error.status() == KEEL_INVALID_ARGUMENT) refuse("KEEL_TRACE_RECORD or KEEL_TRACE_CAPACITY: {}", error.what());
    log(KEEL_LOG_WARNING, "KEEL_TRACE: this process goes on untraced: {}", error.what());
    return nullptr;
  }
}

[[gnu::cold]] bool get_ready() noexcept {
  try {
    check_trace_settings();
  } catch (...) {  // NOLINT(bugprone-empty-catch): opening a device will say what is wrong with them.
  }
  return is_ready();
}

}  // namespace

std::atomic<uint32_t> wanted_records{kEverything};

uint32_t trace_epoch() noexcept { return epoch.load(std::memory_order_acquire); }

void record(const Record& record) noexcept {
  if (!is_ready() && !get_ready()) return;
  Writer& self = writer;
  if (self.epoch != trace_epoch()) introduce(self);
  at_a_desk(self, category_of(record.kind), [&](Desk::Sheet& sheet) { write(sheet, record, self.thread); });
}

void count_dropped(uint32_t category) noexcept {
  if (is_ready()) at_a_desk(writer, category, [](Desk::Sheet& sheet) { sheet.recording->count_drop(); });
}

void start_recording(Recording& recording) {
  Recorder& all = recorder.get();
  const auto lock = lock_with_desks(all);
  if (is_recording(recording)) return;
  if (all.recordings.size() == kMostRecordings)
    fail(KEEL_LIMIT_EXCEEDED, "{} traces are recording already", kMostRecordings);
  all.recordings.push_back(&recording);
  for (size_t index = 0; index < kDesks; ++index) {
    Desk& desk = desks[index];
    const std::span<std::byte> rest = recording.unused_parts[index];
    const std::lock_guard at_desk(desk);
    desk.sheets[desk.sheet_count++] = {&recording, recording.categories(), rest.data(), rest.data() + rest.size()};
  }
  ++epoch;
  all.publish();
}

void stop_recording(Recording& recording) noexcept {
  Recorder* const all = recorder.peek();
  if (!all) return;
  const std::lock_guard lock(all->mutex);
  if (std::erase(all->recordings, &recording) == 0) return;
  all->publish();
  for (size_t index = 0; index < kDesks; ++index) {
    Desk& desk = desks[index];
    const std::lock_guard at_desk(desk);
    Desk::Sheet& sheet = *std::ranges::find(desk.sheets, &recording, &Desk::Sheet::recording);
    if (index + 1 == kDesks && recording.dropped() == 0 && (recording.categories() & kMarks) != 0) {
      write(sheet, {.kind = RecordKind::stop, .start_ns = now_ns()}, 0);
    }
    recording.unused_parts[index] = {sheet.next, sheet.end};
    sheet = desk.sheets[--desk.sheet_count];
    desk.sheets[desk.sheet_count] = {};
  }
}

bool is_recording(const Recording& recording) noexcept {
  Recorder* const all = recorder.peek();
  if (!all) return false;
  const std::lock_guard lock(all->mutex);
  return std::ranges::find(all->recordings, &recording) != all->recordings.end();
}

void want_vendor_marks(bool wanted) {
  Recorder& all = recorder.get();
  const std::lock_guard lock(all.mutex);
  all.vendor_marks = wanted;
  all.publish();
}

void check_trace_settings() {
  Recorder& all = recorder.get();
  const auto lock = lock_with_desks(all);
  if (all.refusal) throw Error(*all.refusal);
  if (is_ready()) return;
  try {
    all.of_settings = recording_of_settings();
    if (all.of_settings) start_recording(*all.of_settings);
  } catch (const Error& error) {
    all.refusal = error;
  }
  ready_generation.store(fork_generation() + 1, std::memory_order_release);
  all.publish();
  if (all.refusal) throw Error(*all.refusal);
}

void unload_recorder() noexcept {
  Recorder* const all = recorder.peek();
  if (!all) return;
  if (all->of_settings) stop_recording(*all->of_settings);
  all->of_settings.reset();
  if (all->recordings.empty()) recorder.destroy();
}

}  // namespace keel
