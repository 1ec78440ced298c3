// keel-transport-hccl: the table through which Keel reaches hccl:// addresses.
#include "connection.h"

namespace keel::ascend {
namespace {

template <class Kind>
Kind& as(void* endpoint) noexcept {
  return static_cast<Kind&>(*static_cast<Endpoint*>(endpoint));
}

keel_status listen(const char* text, const keel_attr* options, size_t option_count, void** out_listener,
                   const char** out_address) noexcept {
  return report([&] {
    if (option_count > 0) refuse("options: a listener at hccl:// has no option '{}'", options[0].name);
    std::unique_ptr<Listener> listener = Listener::open(parse_address(text));
    *out_address = listener->address().c_str();
    *out_listener = static_cast<Endpoint*>(listener.release());
  });
}

keel_status accept(void* listener, void** out_connection) noexcept {
  return report([&] {
    if (HcclConn accepted = as<Listener>(listener).accept())
      *out_connection = static_cast<Endpoint*>(std::make_unique<Connection>(accepted).release());
  });
}

keel_status connect(const char* text, const keel_attr* options, size_t option_count, void** out_connection) noexcept {
  return report([&] {
    const HcclAddr peer = parse_address(text);
    if (peer.info.tcp.port == 0) refuse("address: expected the port that the listener has, got '{}'", text);
    *out_connection = static_cast<Endpoint*>(
        std::make_unique<Connection>(local_address(peer, {options, option_count}), peer).release());
  });
}

constexpr keel_transport kTable{
    .size = sizeof(keel_transport),
    .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
    .description = "RoCE through HCCL's raw connections. It has not run on an NPU, only against a test double",
    .schemes = "hccl",
    .eager_bytes = Connection::kEagerBytes,
    .start = []() noexcept { return report([] { raw().load(); }); },
    .listen = listen,
    .accept = accept,
    .connect = connect,
    .destroy = [](void* endpoint) noexcept { as<Endpoint>(endpoint).retire(); },
    .send =
        [](void* connection, const keel_envelope* envelope, keel_transfer* transfer,
           int32_t* /*out_finished*/) noexcept {
          return report([&] { as<Connection>(connection).send(*envelope, *transfer); });
        },
    .fetch =
        [](void* connection, void* offer, keel_transfer* transfer, int32_t* /*out_finished*/) noexcept {
          return report([&] { as<Connection>(connection).fetch(reinterpret_cast<uint64_t>(offer), *transfer); });
        },
    .decline = [](void* connection,
                  void* offer) noexcept { as<Connection>(connection).decline(reinterpret_cast<uint64_t>(offer)); },
    .progress =
        [](void* connection, keel_transport_sink* sink, int32_t* out_state) noexcept {
          return report([&] {
            *out_state = as<Connection>(connection).progress(*sink) ? KEEL_TRANSPORT_MOVED : KEEL_TRANSPORT_IDLE;
          });
        },
    .arm =
        [](void* endpoint, int32_t* /*out_descriptor*/, int64_t* out_timeout_ns) noexcept {
          *out_timeout_ns = as<Endpoint>(endpoint).pause_ns();
          return keel_status{KEEL_OK};
        },
    .region_create =
        [](void* connection, void* address, int64_t bytes, void** out_region) noexcept {
          return report([&] { *out_region = as<Connection>(connection).add_region(address, bytes); });
        },
    .region_destroy = [](void* connection, void* region) noexcept { as<Connection>(connection).drop_region(region); },
    .device_driver = "ascend",
};

}  // namespace
}  // namespace keel::ascend

const keel_transport* keel_transport_entry(const keel_services* services) {
  keel::services = services;
  return &keel::ascend::kTable;
}
