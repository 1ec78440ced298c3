// keel-transport-ucx: the table through which Keel reaches tcp:// addresses.
#include <keel/transport.h>

#include "base/error.h"
#include "connection.h"

namespace keel::ucx {
namespace {

template <class Kind>
Kind& as(void* endpoint) noexcept {
  return static_cast<Kind&>(*static_cast<Endpoint*>(endpoint));
}

template <class Kind, class... Args>
Endpoint* create(Args&&... args) {
  return new Kind(std::forward<Args>(args)...);
}

keel_status listen(const char* address, const keel_attr* options, size_t option_count, void** out_listener,
                   const char** out_address) noexcept {
  return report([&] {
    *out_listener = create<Listener>(Address::parse(address), Options({options, option_count}));
    *out_address = as<Listener>(*out_listener).address().c_str();
  });
}

keel_status accept(void* endpoint, void** out_connection) noexcept {
  return report([&] {
    auto& listener = as<Listener>(endpoint);
    const std::unique_ptr<Socket> socket = listener.accept();
    try {
      if (socket) *out_connection = create<Connection>(*socket, listener.options());
    } catch (const Error& error) {
      services->log(KEEL_LOG_WARNING, format("{}: dropped a caller: {}", listener.address(), error.what()).c_str());
    }
  });
}

keel_status connect(const char* address, const keel_attr* options, size_t option_count,
                    void** out_connection) noexcept {
  return report(
      [&] { *out_connection = create<Connection>(Address::parse(address), Options({options, option_count})); });
}

keel_status send(void* connection, const keel_envelope* envelope, keel_transfer* transfer,
                 int32_t* out_finished) noexcept {
  return report([&] { *out_finished = as<Connection>(connection).send(*envelope, *transfer) ? 1 : 0; });
}

keel_status send_now(void* connection, const keel_envelope* envelope, const void* data, int64_t bytes,
                     int32_t* out_sent) noexcept {
  *out_sent = as<Connection>(connection).send_now(*envelope, data, bytes) ? 1 : 0;
  return KEEL_OK;
}

keel_status fetch(void* connection, void* offer, keel_transfer* transfer, int32_t* /*out_finished*/) noexcept {
  return report([&] { as<Connection>(connection).fetch(reinterpret_cast<uint64_t>(offer), *transfer); });
}

keel_status progress(void* connection, keel_transport_sink* sink, int32_t* out_state) noexcept {
  return report([&] { *out_state = as<Connection>(connection).progress(*sink); });
}

keel_status arm(void* endpoint, int32_t* out_descriptor, int64_t* out_timeout_ns) noexcept {
  return report([&] { as<Endpoint>(endpoint).arm(*out_descriptor, *out_timeout_ns); });
}

keel_status start() noexcept {
  return report([] {
    load_ucx();
    const Channel trial(nullptr, nullptr);  // So that a UCX which cannot serve is found out now, with the reason.
  });
}

constexpr keel_transport kTable{
    .size = sizeof(keel_transport),
    .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
    .description = "TCP through UCX, for a trusted network",
    .schemes = "tcp",
    .eager_bytes = Connection::kEagerBytes,
    .start = start,
    .listen = listen,
    .accept = accept,
    .connect = connect,
    .destroy = [](void* endpoint) noexcept { delete &as<Endpoint>(endpoint); },
    .send = send,
    .send_now = send_now,
    .fetch = fetch,
    .decline = [](void* connection,
                  void* offer) noexcept { as<Connection>(connection).decline(reinterpret_cast<uint64_t>(offer)); },
    .progress = progress,
    .arm = arm,
    .connection_facts = [](void* connection, keel_fact_fn add,
                           void* sink) noexcept { guard([&] { as<Connection>(connection).describe(add, sink); }); },
};

}  // namespace
}  // namespace keel::ucx

const keel_transport* keel_transport_entry(const keel_services* services) {
  keel::services = services;
  return &keel::ucx::kTable;
}
