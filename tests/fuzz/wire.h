// The fuzzer's end of a socket to Keel, on which it plays a peer that may get anything wrong. Both ends are in this
// process, at names that it has made.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "shmem/channel.h"

namespace keel::fuzz {

// Sealed shared memory, all zero, that takes no pages until they are touched.
class Memory {
 public:
  explicit Memory(int64_t bytes);
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  template <class T>
  [[nodiscard]] T *as() const {
    return static_cast<T *>(data_);
  }

 private:
  shmem::Fd descriptor_;
  int64_t bytes_;
  void *data_;
};

class Wire {
 public:
  // These wait for the other side, and greet it.
  static Wire connect(const std::string &name);
  static Wire accept(const shmem::Acceptor &door);

  // One time in `odds`, its contents, its length or its descriptors are wrong. The record is left as it was sent.
  template <class T>
  void send(T &record, uint64_t odds, std::vector<int> descriptors = {}) {
    send_bytes(std::as_writable_bytes(std::span(&record, 1)), odds, std::move(descriptors));
  }
  // Waits for the next packet after the greeting, and drops its descriptors. False if the other side has hung up.
  template <class T>
  bool receive(T &record) {
    return receive_bytes(std::as_writable_bytes(std::span(&record, 1)));
  }
  // The other side reads what was sent, and then finds that this one has gone.
  void hang_up() const;

  [[nodiscard]] int pulse() const { return shmem::descriptor_of(*pulse_); }

 private:
  explicit Wire(shmem::Fd socket);
  void send_bytes(std::span<std::byte> record, uint64_t odds, std::vector<int> descriptors) const;
  bool receive_bytes(std::span<std::byte> record);

  std::shared_ptr<shmem::Pulse> pulse_ = shmem::own_pulse();
  shmem::Fd socket_;
  bool greeted_ = false;
};

}  // namespace keel::fuzz
