#include "channel.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <string>
#include <tuple>
#include <vector>

#include "base/error.h"

namespace keel::ucx {
namespace {

constexpr uint8_t kFrameId = 0;

struct ReleaseConfig {
  void operator()(void* config) const noexcept { KEEL_UCX(uct_config_release, config); }
};

// Later versions want the transport's name first.
void configure(void* config, const std::string& name, const std::string& value) {
  if (KEEL_UCX(uct_config_modify, config, name.c_str(), value.c_str()) == UCS_OK) return;
  KEEL_UCX_CHECKED(uct_config_modify, config, ("TCP_" + name).c_str(), value.c_str());
}

[[noreturn]] void fail_to_adopt(const char* why) {
  fail(KEEL_UNAVAILABLE, "this version of UCX cannot be given a socket: {}", why);
}

// The socket whose own address (getsockname) or peer's (getpeername) is this port on loopback.
int find_socket(decltype(&getsockname) name_of, in_port_t port) {
  for (int socket = 0, limit = getdtablesize(); socket < limit; ++socket) {
    sockaddr_in address{};
    socklen_t bytes = sizeof address;
    int protocol = 0;
    socklen_t protocol_bytes = sizeof protocol;
    if (name_of(socket, reinterpret_cast<sockaddr*>(&address), &bytes) == 0 && address.sin_family == AF_INET &&
        address.sin_port == port && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK) &&
        getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &protocol_bytes) == 0 && protocol == IPPROTO_TCP) {
      return socket;
    }
  }
  fail_to_adopt("its own was not found");
}

// UCX does not check each call against these.
void check_limits(const uct_iface_attr_t& attr) {
  const auto& [am, put] = std::tie(attr.cap.am, attr.cap.put);
  if (am.max_bcopy < Channel::kMaxCopiedBytes || am.max_zcopy < Channel::kMaxFrameBytes ||
      put.max_zcopy < Channel::kMaxWrittenBytes || std::min(am.max_iov, put.max_iov) < Channel::kMaxPieces) {
    fail(KEEL_UNAVAILABLE, "this version of UCX takes smaller messages, or fewer pieces, than it was asked to");
  }
}

size_t pack(void* target, void* pieces) {
  size_t bytes = 0;
  for (const uct_iov_t& piece : *static_cast<const std::span<const uct_iov_t>*>(pieces)) {
    std::memcpy(static_cast<std::byte*>(target) + bytes, piece.buffer, piece.length);
    bytes += piece.length;
  }
  return bytes;
}

}  // namespace

Channel::Channel(uct_am_callback_t receive, void* receiver) {
  const std::lock_guard lock(process_mutex());
  if (ucx_is_gone()) fail(KEEL_UNAVAILABLE, "the process is exiting");
  drain_.func = [](uct_pending_req_t* request) {
    static_cast<Drain*>(request)->awaited = false;
    return UCS_OK;
  };
  try {
    open_iface();
    KEEL_UCX_CHECKED(uct_iface_set_am_handler, iface_.get(), kFrameId, receive, receiver, 0);
    connect_to_itself();
  } catch (...) {
    close();
    throw;
  }
}

Channel::~Channel() {
  const std::lock_guard lock(process_mutex());
  close();
}

void Channel::open_iface() {
  const auto open = [](auto& owner, auto function) {
    typename std::remove_reference_t<decltype(owner)>::pointer opened = nullptr;
    function(&opened);
    owner.reset(opened);
  };
  // This mode, which means polling, starts no thread. Nobody polls, so UCX's listener accepts nobody.
  open(context_, [](auto out) { KEEL_UCX_CHECKED(ucs_async_context_create, UCS_ASYNC_MODE_POLL, out); });
  open(worker_,
       [&](auto out) { KEEL_UCX_CHECKED(uct_worker_create, context_.get(), UCS_THREAD_MODE_SERIALIZED, out); });

  std::unique_ptr<uct_md_config_t, ReleaseConfig> domain_config;
  open(domain_config, [&](auto out) { KEEL_UCX_CHECKED(uct_md_config_read, tcp_component, nullptr, nullptr, out); });
  configure(domain_config.get(), "AF_PRIO", "inet");
  open(domain_, [&](auto out) { KEEL_UCX_CHECKED(uct_md_open, tcp_component, "tcp", domain_config.get(), out); });

  std::unique_ptr<uct_iface_config_t, ReleaseConfig> config;
  open(config,
       [&](auto out) { KEEL_UCX_CHECKED(uct_md_iface_config_read, domain_.get(), "tcp", nullptr, nullptr, out); });
  configure(config.get(), "TX_SEG_SIZE", "8192");  // It holds a copied frame, or the list of a frame's pieces.
  configure(config.get(), "RX_SEG_SIZE", std::to_string(kMaxFrameBytes));
  configure(config.get(), "MAX_IOV", std::to_string(kMaxPieces));
  configure(config.get(), "TX_BUFS_GROW", "2");
  configure(config.get(), "RX_BUFS_GROW", "1");
  // The rest are the defaults, which a setting meant for another user of UCX must not change.
  configure(config.get(), "PUT_ENABLE", "y");
  configure(config.get(), "CONN_NB", "n");
  configure(config.get(), "PORT_RANGE", "0");

  uct_iface_params_t params{};
  params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
  params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
  params.mode.device = {.tl_name = "tcp", .dev_name = "lo"};
  params.err_handler_arg = &ended_;
  params.err_handler = [](void* ended, uct_ep_h /*endpoint*/, ucs_status_t /*status*/) {
    *static_cast<bool*>(ended) = true;
    return UCS_OK;
  };
  open(iface_, [&](auto out) {
    const ucs_status_t status = KEEL_UCX(uct_iface_open, domain_.get(), worker_.get(), &params, config.get(), out);
    if (status == UCS_ERR_NO_DEVICE) fail(KEEL_UNAVAILABLE, "UCX needs the loopback interface, lo, to be up");
    check("uct_iface_open", status);
  });
  KEEL_UCX_CHECKED(uct_iface_event_fd_get, iface_.get(), &events_);
  fcntl(events_, F_SETFD, FD_CLOEXEC);
}

void Channel::connect_to_itself() {
  uct_iface_attr_t attr{};
  KEEL_UCX_CHECKED(uct_iface_query, iface_.get(), &attr);
  check_limits(attr);
  in_port_t port = 0;
  if (attr.iface_addr_len != sizeof port) fail_to_adopt("its address is not a port");
  KEEL_UCX_CHECKED(uct_iface_get_address, iface_.get(), reinterpret_cast<uct_iface_addr_t*>(&port));
  const int listener = find_socket(getsockname, port);
  fcntl(listener, F_SETFD, FD_CLOEXEC);

  const uct_ep_params_t params{.field_mask = UCT_EP_PARAM_FIELD_IFACE, .iface = iface_.get()};
  uct_ep_h endpoint = nullptr;
  KEEL_UCX_CHECKED(uct_ep_create, &params, &endpoint);
  endpoint_.reset(endpoint);
  std::vector<std::byte> addresses(attr.device_addr_len + attr.ep_addr_len);
  auto* device_address = reinterpret_cast<uct_device_addr_t*>(addresses.data());
  auto* endpoint_address = reinterpret_cast<uct_ep_addr_t*>(addresses.data() + attr.device_addr_len);
  KEEL_UCX_CHECKED(uct_iface_get_device_address, iface_.get(), device_address);
  KEEL_UCX_CHECKED(uct_ep_get_address, endpoint, endpoint_address);
  KEEL_UCX_CHECKED(uct_ep_connect_to_ep, endpoint, device_address, endpoint_address);
  socket_ = find_socket(getpeername, port);

  // Shutting both makes the socket readable, and so shows the key under which UCX watches it.
  shutdown(listener, SHUT_RDWR);
  shutdown(socket_, SHUT_RDWR);
  epoll_event event{};
  if (epoll_wait(events_, &event, 1, 0) != 1 || !ready()) fail_to_adopt("it did not connect at once");
  socket_key_ = event.data;
}

void Channel::adopt(int socket) {
  const std::lock_guard lock(process_mutex());
  epoll_event event{.events = EPOLLIN, .data = socket_key_};
  if (epoll_ctl(events_, EPOLL_CTL_DEL, socket_, nullptr) != 0) fail_with_errno("epoll_ctl");
  if (dup3(socket, socket_, O_CLOEXEC) < 0 || epoll_ctl(events_, EPOLL_CTL_ADD, socket_, &event) != 0) {
    abandoned_ = true;
    fail_with_errno("watching a socket");
  }
  hidden_.emplace(socket_);
}

void Channel::close() noexcept {
  if (ucx_is_gone() || abandoned_) {
    std::ignore =
        std::tuple(endpoint_.release(), iface_.release(), domain_.release(), worker_.release(), context_.release());
    return;
  }
  if (endpoint_) uct_ep_pending_purge(endpoint_.get(), [](uct_pending_req_t*, void*) {}, nullptr);
  endpoint_.reset();
  iface_.reset();
  domain_.reset();
  worker_.reset();
  context_.reset();
}

void Channel::send(std::span<const uct_iov_t> pieces, size_t bytes) noexcept {
  uct_ep_h endpoint = endpoint_.get();
  const bool failed = bytes <= kMaxCopiedBytes ? uct_ep_am_bcopy(endpoint, kFrameId, pack, &pieces, 0) < 0
                                               : uct_ep_am_zcopy(endpoint, kFrameId, nullptr, 0, pieces.data(),
                                                                 pieces.size(), 0, nullptr) < 0;
  if (failed) ended_ = true;
}

void Channel::write(std::span<const uct_iov_t> pieces, uint64_t peer_address) noexcept {
  // Without the fence, UCX does not promise that later frames find the bytes there.
  if (uct_ep_put_zcopy(endpoint_.get(), pieces.data(), pieces.size(), peer_address, 0, nullptr) < 0 ||
      uct_ep_fence(endpoint_.get(), 0) != UCS_OK) {
    ended_ = true;
  }
}

bool Channel::arm() noexcept {
  return KEEL_UCX(uct_iface_event_arm, iface_.get(), UCT_EVENT_SEND_COMP | UCT_EVENT_RECV) == UCS_OK;
}

bool Channel::ready() noexcept {
  if (ended_ || drain_.awaited) return false;
  drain_.awaited = uct_ep_pending_add(endpoint_.get(), &drain_, 0) == UCS_OK;
  return !drain_.awaited;
}

// The first send after the peer has hung up still succeeds, so an exchange of turns need not ask the kernel.
bool Channel::must_read_first() noexcept {
  if (std::exchange(caught_up_, false)) return false;
  pollfd state{.fd = socket_, .events = POLLRDHUP};
  return poll(&state, 1, 0) > 0;
}

}  // namespace keel::ucx
