// Recordings, as `keel profile` reads them. One that loads can be summed up, and is written as valid JSON.
#include <sys/stat.h>

#include <cstring>
#include <fstream>

#include "checks.h"
#include "ops/file/json.h"
#include "profile/record.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

template <class T>
void append(std::string &bytes, const T &value) {
  bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
}

// Made up, since a real one has the times of its making. Gives whether it counts as an event.
bool add_record(std::string &chunk, size_t &last_texts) {
  const auto kind = static_cast<RecordKind>(below(static_cast<uint64_t>(RecordKind::count)));
  const bool shares_texts = last_texts > 0 && one_in(4);
  const auto start_ns = static_cast<int64_t>(below(1000));
  const auto small = [] { return static_cast<int64_t>(below(3)); };
  std::string record(sizeof(RecordWord), '\0');
  append(record, start_ns);
  if (has_body(kind)) append(record, RecordBody{start_ns + 100 * small(), small(), below(3), small(), small()});
  if (shares_texts) {
    append(record, static_cast<uint16_t>(chunk.size() - last_texts));
  } else {
    last_texts = chunk.size() + record.size();
    for (int text = 0; text < 2; ++text) record += spoil_text(pick_text("linear|host"), "\\|\xFF").substr(0, 60) + '\0';
  }
  record.resize((record.size() + 7) / 8 * 8);
  const RecordWord word{static_cast<uint16_t>(record.size()), kind,
                        static_cast<uint8_t>(below(16) | (shares_texts ? kEarlierTexts : 0)),
                        static_cast<int32_t>(below(2))};
  std::memcpy(record.data(), &word, sizeof word);
  if (strikes(30)) spoil_bytes(std::as_writable_bytes(std::span(record)));
  chunk += record;
  return category_of(kind) != kEverything;
}

int64_t write_recording(const char *path) {
  RecordingHeader header{0, kRecordingVersion,    kEverything,
                         7, FixedText<64>("app"), 2 + static_cast<int64_t>(below(2))};
  std::memcpy(&header.magic, "KEELTRAC", sizeof header.magic);
  const int64_t chunks = header.chunks;
  if (one_in(8)) header.dropped = 1 + static_cast<int64_t>(below(9));
  if (strikes(5)) spoil(header);
  std::string file;
  append(file, header);
  int64_t events = 0;
  for (int64_t index = 1; index < chunks; ++index) {
    std::string chunk;
    size_t last_texts = 0;
    for (uint64_t count = below(20); count > 0; --count) events += add_record(chunk, last_texts) ? 1 : 0;
    file.resize(index * kChunkBytes);
    file += chunk;
  }
  file.resize(strikes(20) ? below(chunks * kChunkBytes) : chunks * kChunkBytes);
  std::ofstream(path) << file;
  return events;
}

void try_a_trace() {
  mkdir("recordings", S_IRWXU);
  const int64_t first_events = write_recording("recordings/1.keeltrace");
  const int64_t events = first_events + write_recording("recordings/2.keeltrace");
  keel_trace *trace = nullptr;
  if (const keel_status status = keel_trace_load("recordings", &trace); !accepted(status)) {
    require(has_struck() && status == KEEL_IO_ERROR, "a wrong refusal");
    return require(strstr(keel_last_error(), ".keeltrace"), "the refusal does not name the file");
  }
  keel_facts *facts = nullptr;
  require_ok(keel_trace_facts(trace, &facts));
  require(has_struck() || fact(facts, "events").integer == events, "events were lost");
  if (fact(facts, "dropped").integer != 0) reach("has drops");
  keel_facts_release(facts);
  require_ok(keel_trace_write(trace, "trace.json"));
  keel_trace_release(trace);
  std::string json;
  std::getline(std::ifstream("trace.json"), json, '\0');
  require(guard([&] { Json::parse(json); }) == KEEL_OK, "trace.json is not JSON");
  reach(has_struck() ? "damaged and written" : "whole");
}

constexpr const char *kTraceDepths[] = {"whole",      "damaged and written", "has drops",
                                        "is damaged", "not a recording",     "has version"};

}  // namespace

const Target kTraces{"traces", 300, try_a_trace, kTraceDepths};

}  // namespace keel::fuzz
