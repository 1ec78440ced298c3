#include "share/block.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "share/host_table.h"
#include "share/token.h"
#include "shmem/random.h"

namespace keel::share {
namespace {

struct KnownBlocks {
  using Key = std::tuple<const Processor*, uint64_t, int64_t, int32_t>;  // With the id, the bytes and the access.
  std::mutex mutex;
  std::condition_variable closed;
  std::map<Key, std::weak_ptr<Block>> blocks;  // One that has expired is being closed.
};

constinit PerProcess<KnownBlocks> known_blocks;

KnownBlocks::Key key_of(const Block& block, int32_t access) {
  return {&block.processor(), block.identity().id, block.identity().bytes, access};
}

// Vendors refuse to allocate nothing.
int64_t driver_bytes(Block::Identity identity) { return std::max<int64_t>(identity.bytes, 1); }

class SharedStorage final : public Storage {
 public:
  SharedStorage(std::shared_ptr<Block> given, void* memory)
      : Storage(given->processor(), memory, {0, given->identity().bytes}), block(std::move(given)) {}

  const std::shared_ptr<Block> block;
};

}  // namespace

keel_driver_sharing sharing_table(const Processor& processor) {
  if (processor.is_host()) return host_table();
  const auto table = processor.driver().find_table<keel_driver_sharing>(KEEL_SHARING_TABLE);
  if (!table.allocate || !table.deallocate || !table.grant || !table.open || !table.close) {
    fail(KEEL_UNSUPPORTED, "the driver '{}' cannot share memory between processes{}", processor.driver().name(),
         table.size != 0 ? ": its sharing table is incomplete" : "");
  }
  return table;
}

Block::Block(Processor& processor, Identity identity)
    : processor_(processor), table_(sharing_table(processor)), identity_(identity) {}

Block::~Block() {
  if (!held_) return;
  (imported_ ? table_.close : table_.deallocate)(processor_->native(), native_);
  KnownBlocks& known = *known_blocks.peek();
  const std::lock_guard lock(known.mutex);
  known.blocks.erase(key_of(*this, access_));
  known.closed.notify_all();
}

std::shared_ptr<Block> Block::allocate(Device& device, int64_t bytes) {
  Processor& processor = device.processor();
  KnownBlocks& known = known_blocks.get();
  auto block = std::make_shared<Block>(processor, Identity{shmem::random_number(), bytes});
  block->charge_.emplace(device.budget()).add(bytes);
  processor.driver().check(
      block->table_.allocate(processor.native(), driver_bytes(block->identity_), &block->native_, &block->memory_));
  block->held_ = true;
  block->charge_->confirm();
  const std::lock_guard lock(known.mutex);
  known.blocks[key_of(*block, block->access_)] = block;
  return block;
}

std::shared_ptr<Block> Block::open(Processor& processor, Identity identity, bool read_only, const keel_sharing_key& key,
                                   std::unique_ptr<shmem::Channel> loan) {
  auto block = std::make_shared<Block>(processor, identity);
  block->access_ = block->access_for(read_only);
  block->imported_ = true;
  const KnownBlocks::Key name = key_of(*block, block->access_);
  KnownBlocks& known = known_blocks.get();
  std::unique_lock lock(known.mutex);
  while (known.blocks.contains(name)) {
    if (std::shared_ptr<Block> same = known.blocks[name].lock()) return same;
    known.closed.wait(lock);
  }
  processor.driver().check(block->table_.open(processor.native(), &key, driver_bytes(identity), block->access_,
                                              &block->native_, &block->memory_));
  block->held_ = true;
  if (!block->outlives_owner()) block->loan_ = std::move(loan);
  known.blocks[name] = block;
  return block;
}

std::shared_ptr<Block> Block::of(const Tensor& tensor) {
  const auto* storage = dynamic_cast<const SharedStorage*>(&tensor.storage());
  return storage ? storage->block : nullptr;
}

Ref<Storage> Block::as_storage(std::shared_ptr<Block> block) {
  void* memory = block->memory_;
  return make<SharedStorage>(std::move(block), memory);
}

int32_t Block::access_for(bool read_only) const noexcept {
  return read_only && (table_.flags & KEEL_SHARING_PROTECTS) ? KEEL_ACCESS_READ_ONLY : KEEL_ACCESS_READ_WRITE;
}

shmem::Fd Block::grant(int64_t importer, bool read_only, keel_sharing_key& key) {
  const std::lock_guard lock(grant_mutex_);
  key = {.descriptor = -1};
  processor_->driver().check(table_.grant(processor_->native(), native_, importer, access_for(read_only), &key));
  return shmem::Fd::try_open([&] { return key.descriptor; });
}

Ref<Tensor> allocate_shareable(Device& device, const Type& type) {
  check_type(type);
  device.check_open();
  return make<Tensor>(device, Block::as_storage(Block::allocate(device, dense_bytes(type))), dense_layout(type), 0,
                      false);
}

void unload_blocks() noexcept {
  KnownBlocks* known = known_blocks.peek();
  if (!known) return;
  if (const std::lock_guard lock(known->mutex); !known->blocks.empty()) return;
  known_blocks.destroy();
}

}  // namespace keel::share
