// One UCX endpoint, on a socket that Keel has connected.
//
// UCX's own way to connect suits a cluster and not Keel's promises: each side listens on a further port, through which
// anyone can write to its memory, and the sockets outlive exec() and fork() and may never notice a cut cable. So the
// endpoint is connected to its own listener on loopback, which never accepts and is shut at once, and Keel's socket
// then takes the place of UCX's.
#pragma once

#include <sys/epoll.h>

#include <memory>
#include <optional>
#include <span>

#include "library.h"
#include "process.h"

namespace keel::ucx {

class Channel {
 public:
  // The most in one call of `send`. Both sides must agree on the bytes.
  static constexpr size_t kMaxFrameBytes = (size_t{256} << 10) + 64;
  static constexpr size_t kMaxPieces = 256;
  static constexpr size_t kMaxWrittenBytes = size_t{1} << 20;  // In one call of `write`.
  // Up to here `send` copies, which is quicker than sendmsg(), and so needs the memory only until it returns.
  static constexpr size_t kMaxCopiedBytes = 2048;

  // `receive` gets each frame that the peer sends, inside `progress`.
  Channel(uct_am_callback_t receive, void* receiver);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  // Takes a copy of `socket` in place of the one before. Nothing is read from it until `progress`.
  void adopt(int socket);
  [[nodiscard]] int socket() const noexcept { return socket_; }
  // False if `progress` has work now. Otherwise the descriptor is readable once it has.
  [[nodiscard]] bool arm() noexcept;
  [[nodiscard]] int descriptor() const noexcept { return events_; }

  // These need a channel that is ready, and use their memory until it is ready again.
  void send(std::span<const uct_iov_t> pieces, size_t bytes) noexcept;
  void write(std::span<const uct_iov_t> pieces, uint64_t peer_address) noexcept;
  // Whether the kernel has all that was sent, and the channel takes more.
  [[nodiscard]] bool ready() noexcept;
  // Ask before sending: UCX reads no more after a send has failed, and would lose the peer's last messages.
  [[nodiscard]] bool must_read_first() noexcept;

  bool progress() noexcept {
    const bool moved = !ended_ && uct_iface_progress(iface_.get()) != 0;
    caught_up_ |= !moved;
    return moved;
  }
  [[nodiscard]] bool ended() const noexcept { return ended_; }

 private:
  struct Close {
    void operator()(ucs_async_context_t* context) const noexcept { KEEL_UCX(ucs_async_context_destroy, context); }
    void operator()(uct_worker_h worker) const noexcept { KEEL_UCX(uct_worker_destroy, worker); }
    void operator()(uct_md_h domain) const noexcept { KEEL_UCX(uct_md_close, domain); }
    void operator()(uct_iface_h iface) const noexcept { KEEL_UCX(uct_iface_close, iface); }
    void operator()(uct_ep_h endpoint) const noexcept { KEEL_UCX(uct_ep_destroy, endpoint); }
  };
  template <class T>
  using Owned = std::unique_ptr<T, Close>;

  // Waits in the endpoint's queue until it has sent everything. A completion would do for `send`, but UCX 1.13 calls
  // that twice if the peer dies, and then aborts.
  struct Drain : uct_pending_req_t {
    bool awaited;
  };

  void open_iface();
  void connect_to_itself();
  void close() noexcept;

  Owned<ucs_async_context_t> context_;
  Owned<uct_worker> worker_;
  Owned<uct_md> domain_;
  Owned<uct_iface> iface_;
  Owned<uct_ep> endpoint_;
  int events_ = -1;
  int socket_ = -1;
  epoll_data_t socket_key_{};
  std::optional<HiddenFromChildren> hidden_;
  Drain drain_{};
  bool ended_ = false;
  bool caught_up_ = false;  // Since the last send, there has been a moment with nothing to read.
  bool abandoned_ = false;  // UCX aborts if it closes a socket that it does not watch.
};

}  // namespace keel::ucx
