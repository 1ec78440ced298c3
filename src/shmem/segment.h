// Anonymous shared memory, mapped in this process. It has no name, so it goes with its last user however that ends.
// Its pages exist from the start and its size is sealed, so touching it never raises SIGBUS, whatever a peer does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "shmem/fd.h"

namespace keel::shmem {

enum class Access : uint8_t { read_write, read_only };

class Segment {
  struct Private {};

 public:
  enum class Use : uint8_t {
    tensor,    // `containing` finds it, and a forked child can still touch it, like any of the user's memory.
    plumbing,  // Keel's own, such as a ring. A forked child does not get it.
    window,    // A forked child can still touch it, and `containing` does not find it, so it needs no descriptor.
  };

  // Zero-filled and page-aligned. Fails with KEEL_OUT_OF_MEMORY if the machine or this cgroup has no room for it.
  static std::shared_ptr<Segment> create(int64_t bytes, Use use);
  // Maps the first `bytes` of a peer's segment, in a time that does not depend on them. Fails with KEEL_PROTOCOL_ERROR
  // unless `fd` is a sealed segment of at least that size, which allows `access`. Unless it is for a `tensor` it closes
  // `fd`, and so cannot be passed on.
  static std::shared_ptr<Segment> open(Fd fd, int64_t bytes, Access access, Use use);
  // The segment for tensors that holds all of this range, or null. It takes a lock, unless there are none.
  static std::shared_ptr<Segment> containing(const void* address, int64_t bytes);

  Segment(Private, Fd fd, int64_t bytes, Access access, Use use);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] int64_t size() const noexcept { return size_; }
  [[nodiscard]] Access access() const noexcept { return access_; }
  // Never used again in this process, unlike the address.
  [[nodiscard]] uint64_t id() const noexcept { return id_; }
  // A new descriptor, to send to a peer. The kernel refuses to make a read-only one's mappings writable.
  [[nodiscard]] Fd descriptor(Access access) const;
  // For one who passes it on only once.
  [[nodiscard]] Fd take_descriptor() noexcept { return std::move(fd_); }

  // One who has had a peer map the segment, and must tell it to let go.
  class Lender {
   public:
    // Called by whichever thread drops the segment, under none of its locks.
    virtual void segment_freed(uint64_t id) noexcept = 0;

   protected:
    ~Lender() = default;
  };
  void tell_when_freed(std::weak_ptr<Lender> lender);

 private:
  static std::shared_ptr<Segment> map(Fd fd, int64_t bytes, Access access, Use use);

  Fd fd_;
  std::byte* data_ = nullptr;
  int64_t size_;
  Access access_;
  Use use_;
  uint64_t id_;
  std::mutex lenders_mutex_;
  std::vector<std::weak_ptr<Lender>> lenders_;
};

void unload_segments() noexcept;

}  // namespace keel::shmem
