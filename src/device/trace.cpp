#include "device/trace.h"

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "device/profilers.h"
#include "profile/recorder.h"

namespace keel {

Trace::Trace(std::span<const keel_attr> options) : Object(kKind), loaded_(false) {
  check_trace_settings();
  recordings_.emplace_back(options);
}

Trace::Trace(const char* folder) : Object(kKind), loaded_(true) {
  const auto files = list_folder(folder);
  if (!files) fail(KEEL_IO_ERROR, "folder: '{}': {}", folder, std::generic_category().message(errno));
  for (const std::filesystem::path& file : *files) {
    if (file.extension() == Recording::kSuffix) recordings_.emplace_back(file).for_each([](const Record&) {});
  }
}

Recording& Trace::own() {
  if (loaded_) fail(KEEL_INVALID_STATE, "trace: one that was loaded cannot record");
  return recordings_.front();
}

void Trace::warm_up() {
  own().warm_up();
  warm_up_profilers();
}

void Trace::start() {
  start_recording(own());
  follow_traces();
}

void Trace::stop() noexcept {
  if (loaded_) return;
  stop_recording(recordings_.front());
  follow_traces();
}

Ref<Facts> Trace::facts() const {
  Ref<Facts> facts = make<Facts>();
  facts->add_int("recording", !loaded_ && is_recording(recordings_.front()) ? 1 : 0);
  summarize(recordings_, *facts);
  return facts;
}

}  // namespace keel
