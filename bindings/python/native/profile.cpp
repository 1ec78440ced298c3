#include "profile.h"

#include "values.h"

namespace keel::python {
namespace {

// Keel calls its subscribers under a lock, which any Python code might want, by collecting a device. So the news waits
// as an errand.
struct DeviceNews : Errand {
  DeviceNews(std::weak_ptr<nb::object> to, const char* name, bool is_open)
      : subscriber(std::move(to)), device(name), opened(is_open) {}

  void run() override {
    if (const auto function = subscriber.lock()) (*function)(python_text(device.c_str()), opened);
  }

  std::weak_ptr<nb::object> subscriber;
  std::string device;
  bool opened;
};

class DeviceSubscriber {
 public:
  explicit DeviceSubscriber(nb::object function)
      : function_(std::make_shared<nb::object>(std::move(function))),
        subscription_(Subscription::from(keel_device_subscribe, post_news, this)) {}

 private:
  static void post_news(void* self, const char* device, int32_t opened) noexcept {
    try {
      post(std::make_unique<DeviceNews>(static_cast<DeviceSubscriber*>(self)->function_, device, opened != 0));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): losing the news is all that can be done.
    }
  }

  std::shared_ptr<nb::object> function_;
  Subscription subscription_;  // Last, so that it ends first.
};

void bind_trace(nb::module_& module) {
  using Trace = Handle<keel_trace, keel_trace_release>;
  nb::class_<Trace>(module, "Trace")
      .def_static("create",
                  [](const nb::dict& options) {
                    const Attrs attrs(options);
                    return Trace::from(keel_trace_create, attrs.data(), attrs.size());
                  })
      .def_static("load", [](const nb::bytes& folder) { return Trace::from(keel_trace_load, folder.c_str()); })
      .def("warm_up", [](const Trace& self) { call(keel_trace_warm_up, self.get()); })
      .def("start", [](const Trace& self) { call(keel_trace_start, self.get()); })
      .def("stop", [](const Trace& self) { call(keel_trace_stop, self.get()); })
      .def("facts", [](const Trace& self) { return facts_from(keel_trace_facts, self.get()); })
      .def("write", [](const Trace& self, const nb::bytes& path) { call(keel_trace_write, self.get(), path.c_str()); });
}

// A thread's marks keep the GIL: waiting to get it back would change the times that they are there to show.
void bind_marks(nb::module_& module) {
  module.def("mark", [](const nb::bytes& text) { check(keel_mark(text.c_str())); });
  module.def("range_begin", [](const nb::bytes& text) { check(keel_range_begin(text.c_str())); });
  module.def("range_end", [] { check(keel_range_end()); });
  module.def("queue_mark",
             [](const Queue& queue, const nb::bytes& text) { call(keel_queue_mark, queue.get(), text.c_str()); });
  module.def("queue_range_begin", [](const Queue& queue, const nb::bytes& text) {
    call(keel_queue_range_begin, queue.get(), text.c_str());
  });
  module.def("queue_range_end", [](const Queue& queue) { call(keel_queue_range_end, queue.get()); });
}

}  // namespace

void bind_profile(nb::module_& module) {
  bind_trace(module);
  bind_marks(module);
  module.def("statistics", [] { return facts_from(keel_statistics); });
  module.def("statistics_reset", [] { call(keel_statistics_reset); });
  module.def("profiler_features",
             [](const Device& device) { return facts_from(keel_device_profiler_features, device.get()); });
  nb::class_<DeviceSubscriber>(module, "Subscription").def(nb::init<nb::object>());
}

}  // namespace keel::python
