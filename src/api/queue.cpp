#include "api/facade.h"
#include "sched/context.h"

using namespace keel;

namespace {

template <class Calling>
keel_status submit_callback(keel_queue* queue, keel_callback_fn callback, void* user, keel_event** out_event) noexcept {
  return guard([&] {
    if (out_event) *out_event = nullptr;
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    Ref<Event> event = handle.submit(make<Calling>(required(callback, "callback"), user), out_event != nullptr);
    if (out_event) *out_event = to_handle<keel_event>(std::move(event));
  });
}

}  // namespace

keel_status keel_set_last_error(keel_status status, const char* message) noexcept {
  return status == KEEL_OK ? KEEL_OK : set_last_error(status, message);
}

keel_status keel_queue_create(keel_device* device, const keel_attr* options, size_t option_count,
                              keel_queue** out_queue) noexcept {
  return guard([&] {
    keel_queue*& result = cleared(out_queue, "out_queue");
    auto& context = from_handle<Context>(device, "device");
    result = to_handle<keel_queue>(
        make<QueueHandle>(context, QueueOptions::parse(options_of(options, option_count), context.terms())));
  });
}

keel_status keel_queue_adopt(keel_device* device, void* stream, const keel_attr* options, size_t option_count,
                             keel_queue** out_queue) noexcept {
  return guard([&] {
    keel_queue*& result = cleared(out_queue, "out_queue");
    auto& context = from_handle<Context>(device, "device");
    QueueOptions parsed = QueueOptions::parse(options_of(options, option_count), context.terms());
    parsed.adopted_stream = stream;
    result = to_handle<keel_queue>(make<QueueHandle>(context, parsed));
  });
}

keel_status keel_queue_configure(keel_queue* queue, const keel_attr* options, size_t option_count) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    const TermsChange change = TermsChange::parse(options_of(options, option_count), {}, "a queue that exists").change;
    handle.engine().configure(handle.queue(), change);
  });
}

keel_status keel_queue_facts(keel_queue* queue, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    result = to_handle<keel_facts>(handle.engine().facts(handle.queue()));
  });
}

keel_status keel_queue_record(keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    keel_event*& result = cleared(out_event, "out_event");
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    result = to_handle<keel_event>(handle.submit(make<Command>(Command::Role::marker), true));
  });
}

keel_status keel_queue_wait_event(keel_queue* queue, keel_event* event) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    handle.await(from_handle<Event>(event, "event"));
  });
}

keel_status keel_queue_callback(keel_queue* queue, keel_callback_fn callback, void* user,
                                keel_event** out_event) noexcept {
  return submit_callback<CallbackCommand>(queue, callback, user, out_event);
}

keel_status keel_queue_should_yield(keel_queue* queue, int32_t* out_should) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    int32_t& result = required(out_should, "out_should");
    result = handle.engine().should_yield(handle.queue()) ? 1 : 0;
  });
}

keel_status keel_queue_yield(keel_queue* queue, int64_t timeout_ns) noexcept {
  return guard_wait("the queue was still suspended or outranked when the wait ended", [&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    return handle.engine().yield(handle.queue(), deadline_of(timeout_ns));
  });
}

keel_status keel_queue_occupy(keel_queue* queue, keel_callback_fn callback, void* user,
                              keel_event** out_event) noexcept {
  return submit_callback<Occupation>(queue, callback, user, out_event);
}

keel_status keel_queue_turn(keel_queue* queue, int32_t* out_turn) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    int32_t& result = required(out_turn, "out_turn");
    result = handle.engine().turn_of(handle.queue());
  });
}

keel_status keel_queue_synchronize(keel_queue* queue, int64_t timeout_ns) noexcept {
  return guard_wait("the queue still had work when the wait ended", [&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    return handle.engine().synchronize(handle.queue(), deadline_of(timeout_ns));
  });
}

keel_status keel_queue_flush(keel_queue* queue, int64_t timeout_ns) noexcept {
  return guard_wait("the queue still held work back when the wait ended", [&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    return handle.engine().flush(handle.queue(), deadline_of(timeout_ns));
  });
}

keel_status keel_queue_suspend(keel_queue* queue, int64_t timeout_ns) noexcept {
  return guard_wait("the queue is suspended, and its work had not stopped when the wait ended", [&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    return handle.engine().suspend(handle.queue(), deadline_of(timeout_ns));
  });
}

keel_status keel_queue_resume(keel_queue* queue) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    handle.engine().resume(handle.queue());
  });
}

keel_status keel_queue_cancel(keel_queue* queue) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    handle.engine().cancel(handle.queue());
  });
}

keel_status keel_queue_reset(keel_queue* queue) noexcept {
  return guard([&] {
    const auto& handle = from_handle<QueueHandle>(queue, "queue");
    handle.engine().reset(handle.queue());
  });
}

keel_status keel_queue_retain(keel_queue* queue) noexcept { return retain_handle(queue, Kind::queue, "queue"); }

keel_status keel_queue_release(keel_queue* queue) noexcept { return release_handle(queue, Kind::queue, "queue"); }
