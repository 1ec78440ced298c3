#include "share/share.h"

#include "api/facade.h"
#include "share/import.h"

using namespace keel;
using share::Share;

namespace {

template <class Subject>
keel_status export_it(void* handle, const char* argument, const keel_attr* options, size_t option_count,
                      keel_share** out_share) noexcept {
  return guard([&] {
    keel_share*& result = cleared(out_share, "out_share");
    auto& subject = from_handle<Subject>(handle, argument);
    result =
        to_handle<keel_share>(make<Share>(std::make_shared<share::Offer>(subject, options_of(options, option_count))));
  });
}

}  // namespace

keel_status keel_tensor_export(keel_tensor* tensor, const keel_attr* options, size_t option_count,
                               keel_share** out_share) noexcept {
  return export_it<Tensor>(tensor, "tensor", options, option_count, out_share);
}

keel_status keel_tensor_import(keel_device* device, const char* token, int64_t timeout_ns,
                               keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    auto& context = from_handle<Device>(device, "device");
    result = to_handle<keel_tensor>(share::import_tensor(context, text(token, "token"), deadline_of(timeout_ns)));
  });
}

keel_status keel_event_export(keel_event* event, const keel_attr* options, size_t option_count,
                              keel_share** out_share) noexcept {
  return export_it<Event>(event, "event", options, option_count, out_share);
}

keel_status keel_event_import(const char* token, int64_t timeout_ns, keel_event** out_event) noexcept {
  return guard([&] {
    keel_event*& result = cleared(out_event, "out_event");
    result = to_handle<keel_event>(share::import_event(text(token, "token"), deadline_of(timeout_ns)));
  });
}

keel_status keel_share_token(keel_share* share, const char** out_token) noexcept {
  return guard([&] { required(out_token, "out_token") = from_handle<Share>(share, "share").token().c_str(); });
}

keel_status keel_share_facts(keel_share* share, keel_facts** out_facts) noexcept {
  return guard([&] {
    keel_facts*& result = cleared(out_facts, "out_facts");
    result = to_handle<keel_facts>(from_handle<Share>(share, "share").offer().facts());
  });
}

keel_status keel_share_revoke(keel_share* share) noexcept {
  return guard([&] { from_handle<Share>(share, "share").offer().revoke(); });
}

keel_status keel_share_retain(keel_share* share) noexcept { return retain_handle(share, Kind::share, "share"); }

keel_status keel_share_release(keel_share* share) noexcept { return release_handle(share, Kind::share, "share"); }
