#include "drivers/host/job.h"

#include <algorithm>

#include "drivers/host/threads.h"

namespace keel::host {
namespace {

std::byte* address_of(keel_buffer buffer) { return static_cast<std::byte*>(buffer.memory) + buffer.offset; }

}  // namespace

Job::Job(const Steps& steps, int32_t lanes, const keel_launch_args& args)
    : kernels_(steps.kernels),
      next_weights_(steps.next_weights),
      lanes_(lanes),
      cursor_(args.cursor),
      yield_(args.yield),
      deadline_(Deadline::at(args.deadline_ns)),
      offers_cores_((args.flags & KEEL_HINT_CONTESTED) != 0),
      saved_place_(reinterpret_cast<Place*>(address_of(args.scratch))),
      ranges_(reinterpret_cast<TileRange*>(saved_place_ + 1)),
      frame_{args.buffers, address_of(args.scratch) + header_bytes(lanes)},
      step_times_(args) {
  if (*cursor_ != 0) place_ = *saved_place_;
  if (!place_.part_done) std::fill_n(ranges_, lanes_, TileRange{});
}

void Job::end_step(bool finished) noexcept {
  kernel_worked_ = false;
  step_times_.end(kernels_[place_.kernel]->node, finished);
}

bool Job::find_phase() noexcept {
  while (place_.kernel < kernels_.size()) {
    tile_count_ = kernels_[place_.kernel]->tiles(frame_, place_.phase);
    if (tile_count_ > 0 || tile_count_ == Kernel::kExchange) return true;
    if (tile_count_ != 0) end_step(true);
    place_ = tile_count_ == 0 ? Place{place_.kernel, place_.phase + 1} : Place{place_.kernel + 1};
  }
  return false;
}

bool Job::advance(int32_t lane) noexcept {
  for (;;) {
    const bool after_a_phase = std::exchange(started_, true);
    if (failed_.load(std::memory_order_relaxed) || put_back_.load(std::memory_order_relaxed)) return false;
    if (after_a_phase) place_ = {place_.kernel, place_.phase + 1};
    if (!find_phase() || (after_a_phase && must_stop())) return false;
    kernel_worked_ = true;
    at_exchange_ = tile_count_ == Kernel::kExchange;
    if (at_exchange_) return false;
    if (tile_count_ > 1 && lanes_ > 1) return true;

    for (TileRange tiles = tile_count_ > 1 ? take(0) : TileRange{0, 1}; tiles.first < tiles.end;) {
      run(tiles.first++, lane);
      if (tiles.first < tiles.end && must_stop()) {
        put_back(0, tiles);
        break;
      }
    }
  }
}

TileRange Job::remaining(int32_t lane) const noexcept {
  if (place_.part_done) return ranges_[lane];
  return {tile_count_ * lane / lanes_, tile_count_ * (lane + 1) / lanes_};
}

TileRange Job::take(int32_t lane) noexcept {
  return place_.part_done ? std::exchange(ranges_[lane], {}) : remaining(lane);
}

void Job::put_back(int32_t lane, TileRange tiles) noexcept {
  ranges_[lane] = tiles;
  put_back_.store(true, std::memory_order_relaxed);
}

void Job::run(int64_t tile, int32_t lane) noexcept {
  const Kernel& kernel = *kernels_[place_.kernel];
  try {
    explain([&] { return kernel.name; }, [&] { kernel.run(frame_, {place_.phase, tile, lane}); });
  } catch (...) {
    if (!failed_.exchange(true, std::memory_order_relaxed)) failure_ = current_error();
  }
  if (offers_cores_) offer_core();
}

bool Job::exchange(const keel_launch_args& args) {
  if (!std::exchange(at_exchange_, false)) return false;
  try {
    const int32_t progress = kernels_[place_.kernel]->exchange(frame_, place_.phase, args);
    if (progress == KEEL_LAUNCH_DONE) return true;
    unfinished_progress_ = progress;
  } catch (...) {
    failure_ = current_error();
  }
  return false;
}

int32_t Job::outcome() {
  if (kernel_worked_) end_step(false);
  step_times_.report();
  if (failure_) throw Error(*failure_);
  if (place_.kernel == kernels_.size()) return KEEL_LAUNCH_DONE;
  *saved_place_ = {place_.kernel, place_.phase, put_back_.load(std::memory_order_relaxed)};
  *cursor_ = 1;
  return unfinished_progress_;
}

}  // namespace keel::host
