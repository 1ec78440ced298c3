#include "links.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "tensors.h"
#include "values.h"

namespace keel::python {
namespace {

using Link = Handle<keel_link, keel_link_release>;
using Listener = Handle<keel_listener, keel_listener_release>;
using Message = Handle<keel_message, keel_message_release>;
using Region = Handle<keel_region, keel_region_release>;
using Watch = Handle<keel_watch, keel_watch_release>;

// Calls a function that ends in `pieces, piece_count, queue, out_event`.
template <typename Function, typename... Args>
Event transfer(nb::handle sequence, std::optional<const Queue*> queue, Function function, Args... args) {
  const Tensors tensors(sequence);
  std::vector<keel_piece> pieces(tensors.size());
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = {tensors.data()[i], nullptr, 0, KEEL_WHOLE_TENSOR};
  return Event::from(function, args..., pieces.data(), pieces.size(), queue ? (*queue)->get() : nullptr);
}

void bind_listener(nb::module_& module) {
  nb::class_<Listener>(module, "Listener")
      .def_static("create",
                  [](const nb::str& address, const nb::dict& options) {
                    const Attrs attrs(options);
                    return Listener::from(keel_listener_create, c_text(address), attrs.data(), attrs.size());
                  })
      .def("address",
           [](const Listener& self) {
             const char* address = nullptr;
             check(keel_listener_address(self.get(), &address));
             return python_text(address);
           })
      .def("accept", [](const Listener& self) { return Event::from(keel_listener_accept, self.get()); })
      .def("close", [](const Listener& self) { call(keel_listener_close, self.get()); });
}

void bind_link(nb::module_& module) {
  using OptionalQueue = std::optional<const Queue*>;
  const nb::class_<Region> region_class(module, "Region");
  nb::class_<Link>(module, "Link")
      .def_static("connect",
                  [](const nb::str& address, const nb::dict& options, int64_t ns) {
                    const Attrs attrs(options);
                    return Event::from(keel_link_connect, c_text(address), attrs.data(), attrs.size(), ns);
                  })
      .def_static("from_event", [](const Event& event) { return Link::from(keel_event_link, event.get(), 0); })
      .def("send", [](const Link& self, uint64_t tag, nb::handle pieces,
                      OptionalQueue queue) { return transfer(pieces, queue, keel_link_send, self.get(), tag); })
      .def("receive",
           [](const Link& self, uint64_t tag, uint64_t mask, nb::handle pieces, OptionalQueue queue) {
             return transfer(pieces, queue, keel_link_receive, self.get(), tag, mask);
           })
      .def("probe", [](const Link& self, uint64_t tag,
                       uint64_t mask) { return Event::from(keel_link_probe, self.get(), tag, mask); })
      .def("register",
           [](const Link& self, const Tensor& tensor) {
             const keel_piece piece{tensor.get(), nullptr, 0, KEEL_WHOLE_TENSOR};
             return Region::from(keel_link_register, self.get(), &piece);
           })
      .def("facts", [](const Link& self) { return to_python(Facts::from(keel_link_facts, self.get()).get()); })
      .def("close", [](const Link& self, int64_t ns) { call(keel_link_close, self.get(), ns); })
      .def("abort", [](const Link& self) { call(keel_link_abort, self.get()); });

  nb::class_<Message>(module, "Message")
      .def_static("from_event", [](const Event& event) { return Message::from(keel_event_message, event.get(), 0); })
      .def("receive", [](const Message& self, nb::handle pieces, OptionalQueue queue) {
        return transfer(pieces, queue, keel_message_receive, self.get());
      });

  module.def("event_envelope", [](const Event& event) {
    std::pair<uint64_t, int64_t> envelope;
    const WithoutGil unlocked;
    const keel_status status = keel_event_envelope(event.get(), 0, &envelope.first, &envelope.second);
    if (status != KEEL_TOO_SMALL) check(status);
    return envelope;
  });
}

void bind_waiting(nb::module_& module) {
  module.def("event_wait_some", [](const nb::tuple& handles, int64_t ns) {
    std::vector<keel_event*> events;
    for (const nb::handle event : handles) events.push_back(nb::cast<const Event&>(event).get());
    std::vector<size_t> ended(events.size());
    size_t count = 0;
    call(keel_event_wait_some, events.data(), events.size(), ns, ended.data(), &count);
    return to_python(ended.data(), count);
  });

  nb::class_<Watch>(module, "Watch")
      .def_static("create", [] { return Watch::from(keel_watch_create); })
      .def("descriptor",
           [](const Watch& self) {
             int32_t descriptor = -1;
             check(keel_watch_descriptor(self.get(), &descriptor));
             return descriptor;
           })
      .def("add", [](const Watch& self, const Event& event,
                     uint64_t key) { call(keel_watch_add, self.get(), event.get(), key); })
      .def("take", [](const Watch& self, size_t most) {
        std::vector<uint64_t> keys(most);
        size_t count = 0;
        call(keel_watch_take, self.get(), keys.data(), keys.size(), &count);
        return to_python(keys.data(), count);
      });
}

}  // namespace

void bind_links(nb::module_& module) {
  module.def("transport_list", [] { return to_python(Facts::from(keel_transport_list).get()); });
  bind_listener(module);
  bind_link(module);
  bind_waiting(module);
}

}  // namespace keel::python
