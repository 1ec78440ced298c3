// Memory that processes can share, allocated or opened through its driver's sharing table.
#pragma once

#include <keel/driver_sharing.h>

#include <memory>

#include "device/tensor.h"
#include "shmem/channel.h"

namespace keel::share {

// Fails with KEEL_UNSUPPORTED if the driver has none.
keel_driver_sharing sharing_table(const Processor& processor);

class Block {
 public:
  struct Identity {
    uint64_t id;  // Random, and the same in every process.
    int64_t bytes;
  };

  static std::shared_ptr<Block> allocate(Device& device, int64_t bytes);
  // Gives the block that this process already has, if any: vendors refuse to open one twice, and overlap between
  // tensors is judged by address. The exporter keeps the memory for as long as `loan` is open, where it has to.
  static std::shared_ptr<Block> open(Processor& processor, Identity identity, bool read_only,
                                     const keel_sharing_key& key, std::unique_ptr<shmem::Channel> loan);
  // Null if the tensor is not shareable.
  static std::shared_ptr<Block> of(const Tensor& tensor);
  static Ref<Storage> as_storage(std::shared_ptr<Block> block);

  Block(Processor& processor, Identity identity);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }
  [[nodiscard]] Identity identity() const noexcept { return identity_; }
  [[nodiscard]] bool imported() const noexcept { return imported_; }
  [[nodiscard]] bool outlives_owner() const noexcept { return (table_.flags & KEEL_SHARING_OUTLIVES_OWNER) != 0; }

  // Fills in `key`, and gives its descriptor, if it has one.
  shmem::Fd grant(int64_t importer, bool read_only, keel_sharing_key& key);

 private:
  [[nodiscard]] int32_t access_for(bool read_only) const noexcept;

  Ref<Processor> processor_;
  keel_driver_sharing table_;
  Identity identity_;
  int32_t access_ = KEEL_ACCESS_READ_WRITE;
  bool imported_ = false;
  bool held_ = false;  // The driver has given `native_`.
  void* native_ = nullptr;
  void* memory_ = nullptr;
  std::mutex grant_mutex_;
  std::optional<Charge> charge_;
  std::unique_ptr<shmem::Channel> loan_;
};

Ref<Tensor> allocate_shareable(Device& device, const Type& type);

void unload_blocks() noexcept;

}  // namespace keel::share
