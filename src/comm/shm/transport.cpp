#include "comm/shm/transport.h"

#include <unistd.h>

#include "base/attrs.h"
#include "base/callback.h"
#include "base/log.h"
#include "comm/shm/connection.h"
#include "shmem/random.h"

namespace keel::shm {
namespace {

constexpr std::string_view kScheme = "shm:";
constexpr size_t kLongestName = 80;
constexpr int64_t kAcceptPauseNs = 100'000'000;

bool allows_single_copy(const keel_attr* options, size_t count) {
  // The core keeps the window for itself. It is here so that a refusal lists it.
  constexpr std::array kOptions{spec::integer("window_bytes", 0, {}, ""), spec::flag("single_copy", true, "")};
  const Attrs values = bind_attrs(kOptions, {options, count}, "options", "a shm: link");
  return values.view().integer("single_copy") != 0;
}

class Listener final : public Endpoint {
 public:
  Listener(const std::string& name, bool single_copy)
      : address_(std::string(kScheme) + name), acceptor_(socket_name(name)), single_copy_(single_copy) {}

  [[nodiscard]] const char* address() const noexcept { return address_.c_str(); }

  // A lack of descriptors or memory passes, and the caller waits meanwhile.
  Endpoint* accept() noexcept {
    paused_ = false;
    try {
      std::unique_ptr<shmem::Channel> channel = acceptor_.accept();
      return channel ? new Connection(std::move(channel), single_copy_) : nullptr;
    } catch (...) {
      log(KEEL_LOG_WARNING, "{}: {}", address_, current_error().what());
      paused_ = true;
      return nullptr;
    }
  }

  void arm(int32_t& descriptor, int64_t& timeout_ns) override {
    if (paused_) {
      timeout_ns = kAcceptPauseNs;
    } else {
      descriptor = acceptor_.descriptor();
    }
  }

 private:
  std::string address_;
  shmem::Acceptor acceptor_;
  bool single_copy_;
  bool paused_ = false;
};

template <class T>
T& as(void* endpoint) noexcept {
  return static_cast<T&>(*static_cast<Endpoint*>(endpoint));
}

keel_status listen(const char* address, const keel_attr* options, size_t option_count, void** out_listener,
                   const char** out_address) {
  return serve([&] {
    std::string name = name_in(address);
    if (name.empty()) name = format("{}-{:012x}", getpid(), shmem::random_number() >> 16);
    const bool single_copy = allows_single_copy(options, option_count);
    auto* const listener =
        explain([&] { return format("address: '{}'", address); }, [&] { return new Listener(name, single_copy); });
    *out_address = listener->address();
    *out_listener = static_cast<Endpoint*>(listener);
  });
}

keel_status connect(const char* address, const keel_attr* options, size_t option_count, void** out_connection) {
  return serve([&] {
    const std::string name = name_in(address);
    if (name.empty()) refuse("address: expected a name after 'shm:', such as keel_listener_address() gives");
    const bool single_copy = allows_single_copy(options, option_count);
    std::unique_ptr<shmem::Channel> channel = shmem::Channel::connect(socket_name(name));
    if (!channel) fail(KEEL_NOT_FOUND, "too many others are waiting for this listener");
    auto connection = std::make_unique<Connection>(std::move(channel), single_copy);
    connection->make_segment();
    *out_connection = static_cast<Endpoint*>(connection.release());
  });
}

constexpr keel_transport kTable{
    .size = sizeof(keel_transport),
    .needs_version = KEEL_VERSION,
    .description = "Rings in shared memory, between processes of one user",
    .schemes = "shm",
    .eager_bytes = kEagerBytes,
    .listen = listen,
    .accept =
        [](void* listener, void** out_connection) {
          *out_connection = as<Listener>(listener).accept();
          return KEEL_OK;
        },
    .connect = connect,
    .destroy = [](void* endpoint) { delete &as<Endpoint>(endpoint); },
    .send =
        [](void* connection, const keel_envelope* envelope, keel_transfer* transfer, int32_t* out_finished) {
          return serve([&] { *out_finished = as<Connection>(connection).send(*envelope, *transfer) ? 1 : 0; });
        },
    .send_now =
        [](void* connection, const keel_envelope* envelope, const void* data, int64_t bytes, int32_t* out_sent) {
          return serve([&] { *out_sent = as<Connection>(connection).send_now(*envelope, data, bytes) ? 1 : 0; });
        },
    .fetch =
        [](void* connection, void* offer, keel_transfer* transfer, int32_t* /*out_finished*/) {
          return serve([&] { as<Connection>(connection).fetch(*static_cast<Connection::Offer*>(offer), *transfer); });
        },
    .decline = [](void* connection,
                  void* offer) { as<Connection>(connection).decline(*static_cast<Connection::Offer*>(offer)); },
    .progress =
        [](void* connection, keel_transport_sink* sink, int32_t* out_state) {
          return serve([&] { *out_state = as<Connection>(connection).progress(*sink); });
        },
    .arm =
        [](void* endpoint, int32_t* out_descriptor, int64_t* out_timeout_ns) {
          return serve([&] { as<Endpoint>(endpoint).arm(*out_descriptor, *out_timeout_ns); });
        },
    .region_create =
        [](void* connection, void* address, int64_t bytes, void** /*out_region*/) {
          as<Connection>(connection).locate(address, bytes);
          return KEEL_OK;
        },
    .region_destroy = [](void* /*connection*/, void* /*region*/) {},
    .connection_facts = [](void* connection, keel_fact_fn add,
                           void* sink) { as<Connection>(connection).describe(add, sink); },
};

}  // namespace

std::string name_in(std::string_view address) {
  std::string_view name = address.substr(kScheme.size());
  while (name.starts_with("//")) name.remove_prefix(2);  // All, or the listener's own address would name another.
  if (name.size() > kLongestName) {
    fail(KEEL_LIMIT_EXCEEDED, "address: expected a name of at most {} bytes, got {}", kLongestName, name.size());
  }
  if (std::ranges::any_of(name, [](unsigned char letter) { return letter <= ' ' || letter == 0x7F; })) {
    refuse("address: expected a name without blanks or control characters, got '{}'", name);
  }
  return std::string(name);
}

std::string socket_name(std::string_view name) { return format("keel/link/{}", name); }

const keel_transport& transport() noexcept { return kTable; }

}  // namespace keel::shm
