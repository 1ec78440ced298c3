// A trace: this process's recording, or those that were found in a folder.
#pragma once

#include "profile/report.h"

namespace keel {

class Trace final : public Object {
 public:
  static constexpr Kind kKind = Kind::trace;
  explicit Trace(std::span<const keel_attr> options);
  explicit Trace(const char* folder);
  ~Trace() override { stop(); }

  void warm_up();
  void start();
  void stop() noexcept;
  [[nodiscard]] Ref<Facts> facts() const;
  void write(const char* path) const { write_trace_json(recordings_, path); }

 private:
  Recording& own();

  std::list<Recording> recordings_;
  const bool loaded_;
};

}  // namespace keel
