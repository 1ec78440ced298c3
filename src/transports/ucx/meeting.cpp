#include "meeting.h"

#include <netinet/in.h>
#include <sys/eventfd.h>

#include <cstring>
#include <system_error>

#include "base/error.h"
#include "base/linux.h"
#include "base/process.h"
#include "base/time.h"

namespace keel::ucx {
namespace {

constexpr std::array<char, 8> kName{'K', 'E', 'E', 'L', '-', 'U', 'C', 'X'};
constexpr uint64_t kVersion = 1;  // Of the greeting and the frames. It also tells byte orders apart.

// A further caller displaces the oldest, once that has had its time, so strangers neither pile up nor block the door.
constexpr size_t kMaxUngreeted = 256;
constexpr int64_t kTimeToAnswerNs = 500'000'000;
constexpr int kAdmittedAtOnce = 16;
constexpr int64_t kStarvedRetryNs = 50'000'000;

// What recv() reports when connect() has failed.
bool means_nobody_listens(int error) {
  return error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH || error == ETIMEDOUT ||
         error == EHOSTDOWN;
}

}  // namespace

Greeting::Greeting(Role role) : role_(role), mine_{.name = kName, .version = kVersion} {
  if (sys::get_random(&mine_.challenge, sizeof mine_.challenge) < 0) fail_with_errno("getrandom");
}

void Greeting::speak(int socket, size_t up_to) {
  if (spoken_ >= up_to) return;
  const size_t bytes = up_to - spoken_;  // A new socket has room for so few.
  if (send(socket, reinterpret_cast<const char*>(&mine_) + spoken_, bytes, MSG_NOSIGNAL) != ssize_t(bytes)) {
    fail(KEEL_PEER_LOST, "the peer hung up while connecting");
  }
  spoken_ = up_to;
}

bool Greeting::advance(int socket) {
  constexpr size_t kOpening = offsetof(Words, answer);
  if (role_ == Role::listener) speak(socket, kOpening);
  const ssize_t bytes = recv(socket, reinterpret_cast<char*>(&theirs_) + heard_, sizeof theirs_ - heard_, 0);
  if (bytes < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (bytes < 0 && heard_ == 0 && means_nobody_listens(errno)) throw std::system_error(errno, std::generic_category());
  if (bytes <= 0) fail(KEEL_PEER_LOST, "the peer hung up while connecting");

  heard_ += bytes;
  if (std::memcmp(theirs_.name.data(), kName.data(), std::min(heard_, kName.size())) != 0) {
    fail(KEEL_PROTOCOL_ERROR, "the program at this port is not a Keel listener");
  }
  if (heard_ < kOpening) return false;
  if (theirs_.version != kVersion) {
    fail(KEEL_PROTOCOL_ERROR, "the peer speaks version {} over TCP, and this side {}", theirs_.version, kVersion);
  }
  const bool answered = heard_ == sizeof theirs_;
  if (answered && theirs_.answer != ~mine_.challenge) fail(KEEL_PROTOCOL_ERROR, "the peer's greeting is wrong");
  mine_.answer = ~theirs_.challenge;
  if (answered || role_ == Role::caller) speak(socket, sizeof mine_);
  return answered;
}

Listener::Listener(Address address, const Options& options)
    : options_(options), events_(epoll_create1(EPOLL_CLOEXEC), "epoll_create1") {
  bind_first(address);
  if (!watch(EPOLL_CTL_ADD, *socket_, EPOLLIN)) fail_with_errno("epoll_ctl");
  address.port = SocketAddress::of(socket_->get(), getsockname).numeric().port;
  address_ = address.text();
}

void Listener::bind_first(const Address& address) {
  for (const SocketAddress& local : address.resolve()) {
    socket_ = Socket::create(local.storage.ss_family);
    if (socket_) {
      socket_->set(SOL_SOCKET, SO_REUSEADDR, 1);  // An earlier listener's ended connections linger.
      if (local.storage.ss_family == AF_INET6) socket_->set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
      socket_->configure(options_);  // Its connections inherit this.
      if (bind(socket_->get(), local.get(), local.bytes) == 0 && listen(socket_->get(), SOMAXCONN) == 0) return;
    }
    if (errno == EADDRINUSE) fail(KEEL_INVALID_STATE, "address: {} is in use", address.text());
    if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT) fail_with_errno(format("listening at {}", address.text()));
  }
  refuse("address: '{}' is not an address of this machine", address.host);
}

bool Listener::watch(int operation, const Socket& socket, uint32_t events) noexcept {
  epoll_event event{.events = events};
  return epoll_ctl(events_.get(), operation, socket.get(), &event) == 0;
}

void Listener::admit_callers() {
  bool starved = false;
  for (int count = 0; count < kAdmittedAtOnce; ++count) {
    starved = callers_.size() == kMaxUngreeted && now_ns() - callers_.front().admitted_ns < kTimeToAnswerNs;
    if (starved) break;
    std::unique_ptr<Socket> socket = socket_->accept();
    if (!socket) {
      starved = errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
      break;
    }
    if (callers_.size() == kMaxUngreeted) forget(callers_.begin());
    callers_.push_back({std::move(socket), now_ns()});
    if (!watch(EPOLL_CTL_ADD, *callers_.back().socket, EPOLLIN)) callers_.pop_back();
  }
  if (std::exchange(starved_, starved) != starved) watch(EPOLL_CTL_MOD, *socket_, starved ? 0U : uint32_t{EPOLLIN});
}

std::unique_ptr<Socket> Listener::forget(std::list<Caller>::iterator caller) noexcept {
  std::unique_ptr<Socket> socket = std::move(caller->socket);
  watch(EPOLL_CTL_DEL, *socket, 0);
  callers_.erase(caller);
  return socket;
}

std::unique_ptr<Socket> Listener::accept() {
  admit_callers();
  for (auto next = callers_.begin(); next != callers_.end();) {
    const auto caller = next++;
    try {
      if (caller->greeting.advance(caller->socket->get())) return forget(caller);
    } catch (const std::runtime_error& error) {
      services->log(KEEL_LOG_INFO, format("{}: dropped a caller: {}", address_, error.what()).c_str());
      forget(caller);
    }
  }
  return nullptr;
}

void Listener::arm(int32_t& descriptor, int64_t& timeout_ns) {
  descriptor = events_.get();
  if (starved_) timeout_ns = kStarvedRetryNs;
}

Dialer::Dialer(Address address, const Options& options, Channel& channel)
    : address_(std::move(address)), options_(options), channel_(channel), targets_(address_.resolve_number()) {
  if (address_.port == 0) refuse("address: expected the listener's port, and 0 only chooses one to listen on");
  if (targets_.empty()) {
    look_up_name();
  } else {
    dial_next();
  }
}

// A name server can take many seconds, which neither a timeout nor the other links may wait for.
void Dialer::look_up_name() {
  auto answered = std::make_shared<Descriptor>(eventfd(0, EFD_CLOEXEC), "eventfd");
  channel_.adopt(answered->get());
  auto task = std::make_shared<std::packaged_task<std::vector<SocketAddress>()>>(
      [address = address_] { return address.resolve(); });
  lookup_ = task->get_future();
  start_thread("keel-lookup", [task, answered] {
    (*task)();
    eventfd_write(answered->get(), 1);
  }).detach();
}

void Dialer::dial_next() {
  while (dialled_ < targets_.size()) {
    const SocketAddress& target = targets_[dialled_++];
    const std::unique_ptr<Socket> socket = Socket::create(target.storage.ss_family);
    if (!socket && errno != EAFNOSUPPORT) fail_with_errno("socket");
    if (socket) socket->configure(options_);
    if (!socket || (connect(socket->get(), target.get(), target.bytes) != 0 && errno != EINPROGRESS)) {
      last_error_ = errno;
    } else if (SocketAddress::of(socket->get(), getsockname).numeric() == target.numeric()) {
      last_error_ = ECONNREFUSED;  // It was given the very port that it calls, and TCP lets a socket answer itself.
    } else {
      channel_.adopt(socket->get());
      greeting_.emplace(Greeting::Role::caller);
      return;
    }
  }
  fail(KEEL_NOT_FOUND, "nobody listens there: {}", std::generic_category().message(last_error_));
}

bool Dialer::advance() {
  if (lookup_.valid()) {
    if (lookup_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    targets_ = lookup_.get();
    dial_next();
  }
  try {
    return greeting_->advance(channel_.socket());
  } catch (const std::system_error& error) {
    last_error_ = error.code().value();
  }
  dial_next();
  return false;
}

}  // namespace keel::ucx
