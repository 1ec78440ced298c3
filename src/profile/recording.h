// The memory or file that one process records a trace into, or such a file opened for reading.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <span>

#include "base/attrs.h"
#include "profile/record.h"

namespace keel {

class Recording {
 public:
  static constexpr std::string_view kSuffix = ".keeltrace";
  static constexpr uint32_t kWriters = 128;

  // The options are those of keel_trace_create().
  explicit Recording(std::span<const keel_attr> options);
  explicit Recording(const std::filesystem::path& file);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { let_go(); }

  [[nodiscard]] uint32_t categories() const noexcept { return categories_; }
  [[nodiscard]] int64_t pid() const noexcept { return header().pid; }
  [[nodiscard]] std::string_view command() const noexcept;
  [[nodiscard]] int64_t bytes() const noexcept;
  [[nodiscard]] int64_t dropped() const noexcept { return std::atomic_ref(header().dropped).load(); }
  // Why events were dropped.
  [[nodiscard]] std::string trouble() const;

  void warm_up();
  // Null if there is no room.
  [[nodiscard]] std::byte* take_chunk() noexcept;
  void count_drop() noexcept { std::atomic_ref(header().dropped).fetch_add(1, std::memory_order_relaxed); }
  // Others may be recording meanwhile. The texts last as long as this does.
  void for_each(const std::function<void(const Record&)>& visit) const;

  // The recorder keeps here what its writers have left of their chunks, from a stop to the next start.
  std::array<std::span<std::byte>, kWriters> unused_parts;

 private:
  [[nodiscard]] RecordingHeader& header() const noexcept { return *reinterpret_cast<RecordingHeader*>(memory_); }
  void create_file(const char* folder);
  void map(int protection);
  // Gives an errno, or 0.
  [[nodiscard]] int provide(int64_t bytes) noexcept;
  [[noreturn]] void fail_with(int code) const;
  void let_go() noexcept;

  std::string path_;
  int file_ = -1;
  std::byte* memory_ = nullptr;
  int64_t capacity_ = 0;
  uint32_t categories_ = 0;
  std::mutex growing_;
  std::atomic<int64_t> provided_{0};  // Only this much can be touched without a SIGBUS.
};

}  // namespace keel
