#include "sched/tracing.h"

#include "base/time.h"

namespace keel {
namespace {

class QueueMark final : public Command {
 public:
  QueueMark(int32_t kind, std::string_view text) : Command(Role::marker), kind_(kind), text_(text) {}

  // Even if it is skipped, or a range would never end.
  void let_go() noexcept override {
    if (!queue) return;
    const auto kind = static_cast<RecordKind>(static_cast<int32_t>(RecordKind::queue_mark) + kind_);
    if (tracing(kMarks)) record_on(*queue, {.kind = kind, .start_ns = now_ns(), .name = text_});
    const Processor& processor = *queue->processor;
    if (const auto mark = processor.profiler().mark) mark(processor.native(), queue->stream, kind_, text_.c_str());
  }

 private:
  int32_t kind_;
  std::string text_;
};

}  // namespace

Ref<Command> make_queue_mark(int32_t kind, std::string_view text) { return make<QueueMark>(kind, text); }

void record_on(const Queue& queue, Record record) noexcept {
  record.body.queue = queue.id;
  if (const uint32_t epoch = trace_epoch(); queue.named_in_epoch.load(std::memory_order_relaxed) != epoch) {
    queue.named_in_epoch.store(epoch, std::memory_order_relaxed);
    keel::record({.kind = RecordKind::queue_name,
                  .body = {.queue = queue.id},
                  .name = queue.options.name,
                  .detail = queue.processor->name()});
  }
  keel::record(record);
}

void record_launch(const Queue& queue, const Command& command, int64_t start_ns, int64_t end_ns,
                   uint8_t flags) noexcept {
  Record record{.kind = RecordKind::launch,
                .flags = flags,
                .start_ns = start_ns,
                .body = {.end_ns = end_ns, .number = command.sequence},
                .name = command.name};
  if (command.has_steps && queue.processor->times_nodes()) record.flags |= kHasNodes;
  command.describe(record);
  record_on(queue, record);
}

void Submitting::begin() noexcept {
  if (!*command_.name) return;
  kept_ = Ref(command_);
  start_ns_ = now_ns();
}

void Submitting::end() noexcept {
  if (command_.sequence == 0) return;
  record_on(queue_, {.kind = RecordKind::submit,
                     .start_ns = start_ns_,
                     .body = {.end_ns = now_ns(), .number = command_.sequence},
                     .name = command_.name});
}

}  // namespace keel
