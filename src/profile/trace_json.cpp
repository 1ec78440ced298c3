// Recordings in the Trace Event format. A queue is shown as a thread, and its marks and ranges as another.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/atomic_file.h"
#include "base/text.h"
#include "profile/report.h"

namespace keel {
namespace {

constexpr int64_t kFirstQueueTrack = 1 << 23;  // Past every thread id.
constexpr size_t kBufferBytes = 1 << 16;

// What is not UTF-8 becomes U+FFFD.
std::string json_text(std::string_view text) {
  std::string json = nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // Perfetto 52 takes a last backslash, spelt the usual way, to escape the closing quote, and refuses the whole file.
  if (text.ends_with('\\')) json.replace(json.size() - 2, 1, "u005c");
  return json;
}

std::string microseconds(int64_t ns) { return format("{}.{:03}", ns / 1000, ns % 1000); }

bool is_of_queues_marks(RecordKind kind) {
  return kind >= RecordKind::queue_mark && kind <= RecordKind::queue_range_end;
}

int64_t queue_track(int64_t queue, bool marks) { return kFirstQueueTrack + 2 * queue + (marks ? 1 : 0); }

int64_t track_of(const Record& record) {
  const bool on_thread =
      !has_body(record.kind) || record.kind == RecordKind::submit || record.kind >= RecordKind::message;
  return on_thread ? record.thread : queue_track(record.body.queue, is_of_queues_marks(record.kind));
}

bool begins_range(const Record& record) {
  return record.kind == RecordKind::range_begin || record.kind == RecordKind::queue_range_begin;
}

// Gives each range's beginning its end, and sorts the records so that each comes before those inside it.
void put_in_order(std::vector<Record>& records) {
  std::ranges::stable_sort(records, {}, &Record::start_ns);
  int64_t last_ns = 0;
  std::map<int64_t, std::vector<Record*>> open;
  const auto cut_short = [&] {
    for (const auto& [track, stack] : std::exchange(open, {})) {
      for (Record* record : stack) record->body.end_ns = last_ns;
    }
  };
  for (Record& record : records) {
    record.body.end_ns = std::max(record.body.end_ns, record.start_ns);
    last_ns = std::max(last_ns, record.body.end_ns);
    if (record.kind == RecordKind::stop) cut_short();
    if (begins_range(record)) open[track_of(record)].push_back(&record);
    if (record.kind != RecordKind::range_end && record.kind != RecordKind::queue_range_end) continue;
    if (std::vector<Record*>& stack = open[track_of(record)]; !stack.empty()) {
      stack.back()->body.end_ns = record.start_ns;
      stack.back()->flags = kFinished;
      stack.pop_back();
    }
  }
  cut_short();
  std::ranges::stable_sort(records, {}, [](const Record& record) {
    return std::tuple(record.start_ns, -record.body.end_ns, record.kind == RecordKind::node);
  });
}

class JsonWriter {
 public:
  JsonWriter(const char* path, int64_t origin_ns) : file_(path), origin_ns_(origin_ns) {}

  void write(const Recording& recording) {
    std::vector<Record> records;
    threads_.clear();
    queues_.clear();
    recording.for_each([&](const Record& record) {
      if (record.kind == RecordKind::thread_name) {
        threads_[record.thread] = record.name;
      } else if (record.kind == RecordKind::queue_name) {
        queues_[record.body.queue] = format(" {}{}on {}", record.name, record.name.empty() ? "" : " ", record.detail);
      } else if (record.start_ns >= origin_ns_) {  // One that came in since the origin was found may be earlier.
        records.push_back(record);
      }
    });
    if (records.empty() && recording.dropped() == 0) return;
    put_in_order(records);
    pid_ = recording.pid();
    named_.clear();
    flows_.clear();
    for (const Record& record : records) {
      if (record.kind == RecordKind::submit) flows_[{record.body.queue, record.body.number}] = 0;
    }
    for (const Record& record : records) {
      const auto flow = flows_.find({record.body.queue, record.body.number});
      if ((record.flags & kFirst) != 0 && flow != flows_.end()) flow->second = ++last_id_;
    }
    if (!recording.command().empty()) {
      add(format(R"("ph":"M","name":"process_name","args":{{"name":{}}})", json_text(recording.command())));
    }
    for (const Record& record : records) write(record);
    if (recording.dropped() == 0) return;
    const int64_t last_ns = records.empty() ? origin_ns_ : records.back().start_ns;
    add(format(R"("ph":"i","s":"p","cat":"dropped","name":"{} events dropped","ts":{},"tid":0,"args":{{"why":{}}})",
               recording.dropped(), microseconds(last_ns - origin_ns_), json_text(recording.trouble())));
  }

  void finish(uint64_t dropped) {
    text_ += format("\n],\"displayTimeUnit\":\"ns\",\"otherData\":{{\"origin_ns\":{},\"dropped\":{}}}}}\n", origin_ns_,
                    dropped);
    file_.write(text_.data(), text_.size());
    file_.commit();
  }

 private:
  void add(const std::string& fields) {
    text_ += format("{}\n{{\"pid\":{},{}}}", std::exchange(separator_, ","), pid_, fields);
    if (text_.size() < kBufferBytes) return;
    file_.write(text_.data(), text_.size());
    text_.clear();
  }

  void name_track(const Record& record) {
    const int64_t track = track_of(record);
    if (!named_.insert(track).second) return;
    const std::string name = track < kFirstQueueTrack
                                 ? std::string(threads_[record.thread])
                                 : format("queue {}{}{}", record.body.queue, queues_[record.body.queue],
                                          is_of_queues_marks(record.kind) ? ": marks" : "");
    if (name.empty()) return;  // Perfetto would count it as an error.
    add(format(R"("tid":{},"ph":"M","name":"thread_name","args":{{"name":{}}})", track, json_text(name)));
  }

  void event(const Record& record, const char* phase, const char* category, std::string_view name,
             const std::string& rest, int64_t ns) {
    add(format(R"("tid":{},"ph":"{}","cat":"{}","name":{},"ts":{}{})", track_of(record), phase, category,
               json_text(name), microseconds(ns - origin_ns_), rest));
  }

  void slice(const Record& record, const char* category, std::string_view name, const std::string& args) {
    name_track(record);
    event(record, "X", category, name,
          format(R"(,"dur":{},"args":{{{}}})", microseconds(record.body.end_ns - record.start_ns), args),
          record.start_ns);
  }

  void flow(const Record& record, const char* phase, int64_t ns) {
    const auto found = flows_.find({record.body.queue, record.body.number});
    if (found == flows_.end() || found->second == 0) return;
    event(record, phase, "flow", "submission", format(R"(,"id":{})", found->second), ns);
  }

  void work(const Record& record, const char* category, const char* numbered) {
    std::string args =
        format(R"("{}":{},"finished":{})", numbered, record.body.number, (record.flags & kFinished) != 0);
    if ((record.flags & kFailed) != 0) args += R"(,"failed":true)";
    if (!record.detail.empty()) args += format(R"(,"shapes":{})", json_text(record.detail));
    if (record.body.flops != 0) args += format(R"(,"flops":{})", record.body.flops);
    if (record.body.bytes != 0) args += format(R"(,"bytes":{})", record.body.bytes);
    slice(record, category, record.name, args);
    // An arrow ends at the next slice to begin. At the same instant, that could be the first node inside this one.
    if ((record.flags & kFirst) != 0) flow(record, "f", std::max(record.start_ns - 1, origin_ns_));
  }

  void message(const Record& record) {
    const std::string id = format(R"(,"id2":{{"local":"0x{:x}"}})", ++last_id_);
    const std::string args = format(R"(,"args":{{"bytes":{},"tag":"{}","address":{},"failed":{}}})", record.body.bytes,
                                    record.body.number, json_text(record.detail), (record.flags & kFailed) != 0);
    event(record, "b", "message", record.name, id + args, record.start_ns);
    event(record, "e", "message", record.name, id, record.body.end_ns);
  }

  void write(const Record& record) {
    switch (record.kind) {
      case RecordKind::mark:
      case RecordKind::queue_mark:
        name_track(record);
        return event(record, "i", "mark", record.name, R"(,"s":"t")", record.start_ns);
      case RecordKind::range_begin:
      case RecordKind::queue_range_begin:
        return slice(record, "range", record.name, format(R"("finished":{})", (record.flags & kFinished) != 0));
      case RecordKind::submit:
        slice(record, "submit", format("submit {}", record.name),
              format(R"("queue":{},"command":{})", record.body.queue, record.body.number));
        return flow(record, "s", record.start_ns);
      case RecordKind::launch:
        return work(record, "command", "command");
      case RecordKind::copy:
        return work(record, "copy", "command");
      case RecordKind::callback:
        return work(record, "callback", "command");
      case RecordKind::node:
        return work(record, "node", "node");
      case RecordKind::preempted:
        return slice(record, "preemption", "preempted", format(R"("command":{})", record.body.number));
      case RecordKind::message:
        return message(record);
      case RecordKind::memory:
        return event(record, "C", "memory", format("memory on {}", record.name),
                     format(R"(,"args":{{"bytes":{}}})", record.body.bytes), record.start_ns);
      default:
        return;
    }
  }

  AtomicFile file_;
  int64_t origin_ns_;
  std::string text_ = R"({"traceEvents":[)";
  const char* separator_ = "";
  int64_t last_id_ = 0;

  // Of the recording being written.
  int64_t pid_ = 0;
  std::map<int32_t, std::string_view> threads_;
  std::map<int64_t, std::string> queues_;
  std::set<int64_t> named_;
  std::map<std::pair<int64_t, uint64_t>, int64_t> flows_;  // 0 unless both ends were recorded.
};

}  // namespace

void write_trace_json(const std::list<Recording>& recordings, const char* path) {
  int64_t origin_ns = INT64_MAX;
  uint64_t dropped = 0;
  for (const Recording& recording : recordings) {
    recording.for_each([&](const Record& record) {
      if (category_of(record.kind) != kEverything) origin_ns = std::min(origin_ns, record.start_ns);
    });
    dropped += recording.dropped();
  }
  JsonWriter writer(path, origin_ns == INT64_MAX ? 0 : origin_ns);
  for (const Recording& recording : recordings) writer.write(recording);
  writer.finish(dropped);
}

}  // namespace keel
