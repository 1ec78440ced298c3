#include "share.h"

#include "values.h"

namespace keel::python {

void bind_share(nb::module_& module) {
  using Share = Handle<keel_share, keel_share_release>;
  nb::class_<Share>(module, "Share")
      .def("token",
           [](const Share& self) {
             const char* token = nullptr;
             check(keel_share_token(self.get(), &token));
             return token;
           })
      .def("facts", [](const Share& self) { return to_python(Facts::from(keel_share_facts, self.get()).get()); })
      .def("revoke", [](const Share& self) { call(keel_share_revoke, self.get()); });

  module.def("tensor_export", [](const Tensor& tensor, const nb::dict& options) {
    const Attrs attrs(options);
    return Share::from(keel_tensor_export, tensor.get(), attrs.data(), attrs.size());
  });
  module.def("event_export", [](const Event& event, const nb::dict& options) {
    const Attrs attrs(options);
    return Share::from(keel_event_export, event.get(), attrs.data(), attrs.size());
  });
  module.def("tensor_import", [](const Device& device, const nb::str& token, int64_t ns) {
    return Tensor::from(keel_tensor_import, device.get(), c_text(token), ns);
  });
  module.def("event_import",
             [](const nb::str& token, int64_t ns) { return Event::from(keel_event_import, c_text(token), ns); });
}

}  // namespace keel::python
