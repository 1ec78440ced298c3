#include "share/host_table.h"

#include "base/callback.h"
#include "shmem/segment.h"

namespace keel::share {
namespace {

using shmem::Segment;
using Held = std::shared_ptr<Segment>;

shmem::Access access_of(int32_t access) {
  return access == KEEL_ACCESS_READ_ONLY ? shmem::Access::read_only : shmem::Access::read_write;
}

void hand_over(Held segment, void** out_block, void** out_memory) {
  *out_memory = segment->data();
  *out_block = std::make_unique<Held>(std::move(segment)).release();
}

keel_status allocate(void* /*device*/, int64_t bytes, void** out_block, void** out_memory) noexcept {
  return serve([&] { hand_over(Segment::create(bytes, Segment::Use::tensor), out_block, out_memory); });
}

keel_status grant(void* /*device*/, void* block, int64_t /*importer*/, int32_t access,
                  keel_sharing_key* out_key) noexcept {
  return serve([&] { out_key->descriptor = (*static_cast<Held*>(block))->descriptor(access_of(access)).release(); });
}

keel_status open(void* /*device*/, const keel_sharing_key* key, int64_t bytes, int32_t access, void** out_block,
                 void** out_memory) noexcept {
  return serve([&] {
    if (key->descriptor < 0) fail(KEEL_PROTOCOL_ERROR, "the exporter sent no memory");
    hand_over(Segment::open(shmem::Fd::duplicate(key->descriptor), bytes, access_of(access), Segment::Use::tensor),
              out_block, out_memory);
  });
}

void let_go(void* /*device*/, void* block) noexcept { delete static_cast<Held*>(block); }

constexpr keel_driver_sharing kTable{
    .size = sizeof(keel_driver_sharing),
    .flags = KEEL_SHARING_OUTLIVES_OWNER | KEEL_SHARING_PROTECTS,
    .allocate = allocate,
    .deallocate = let_go,
    .grant = grant,
    .open = open,
    .close = let_go,
};

}  // namespace

const keel_driver_sharing& host_table() noexcept { return kTable; }

}  // namespace keel::share
