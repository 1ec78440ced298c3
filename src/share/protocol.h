// What importer and exporter say over a channel. A change here needs a new prefix for tokens.
//
// The importer sends a Request and gets a Reply. An event that had not ended by then is followed by its Result. Memory
// that does not outlive its owner is on loan until the channel closes.
#pragma once

#include <keel/driver_sharing.h>

#include "base/error.h"
#include "base/fixed_text.h"
#include "shmem/channel.h"

namespace keel::share {

enum class Subject : int64_t { tensor = 1, event };

struct Request {
  uint64_t secret = 0;
  Subject subject{};
  int64_t importer = 0;  // As the driver knows the process.
  FixedText<256> driver;
};

struct Result {
  Result() = default;
  explicit Result(const std::optional<Error>& error) noexcept
      : status(error ? error->status() : KEEL_OK), message(error ? error->what() : "") {}

  // For one that a peer sent.
  [[nodiscard]] std::optional<Error> error() const {
    if (status == KEEL_OK) return std::nullopt;
    if (status == KEEL_TIMEOUT) return Error(KEEL_PROTOCOL_ERROR, "the exporter sent a result that nothing can have");
    return Error(status, std::string(message.view()));
  }

  keel_status status = KEEL_OK;
  FixedText<508> message;
};

struct TensorGrant {
  keel_layout layout{};
  int64_t offset = 0;
  uint64_t block_id = 0;
  int64_t block_bytes = 0;
  int64_t read_only = 0;
  keel_sharing_key key{};
};

struct EventGrant {
  int64_t ended = 0;
  Result result;
};

struct Reply {
  Result admission;
  TensorGrant tensor;
  EventGrant event;
};

// Each side sends so little that the socket is never full.
template <class Message>
void send(const shmem::Channel& channel, const Message& message, std::span<const int> descriptors = {}) {
  static_assert(std::has_unique_object_representations_v<Message>, "padding would carry stray bytes to the peer");
  if (!channel.send(std::as_bytes(std::span(&message, 1)), descriptors)) {
    fail(KEEL_OUT_OF_MEMORY, "the socket to process {} has no room", channel.peer_pid());
  }
}

template <class Message>
std::optional<shmem::Channel::Packet> receive(shmem::Channel& channel, Message& message) {
  auto packet = channel.receive(std::as_writable_bytes(std::span(&message, 1)));
  if (packet && packet->bytes != sizeof message) {
    fail(KEEL_PROTOCOL_ERROR, "expected {} bytes from process {}, got {}", sizeof message, channel.peer_pid(),
         packet->bytes);
  }
  return packet;
}

}  // namespace keel::share
