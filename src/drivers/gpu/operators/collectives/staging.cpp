#include "drivers/gpu/operators/collectives/staging.h"

#include <algorithm>

#include "drivers/common/meeting.h"
#include "drivers/gpu/stream.h"

namespace keel::gpu {
namespace {

// Of the source, and again of the target.
constexpr int64_t kPieceBytes = 2 << 20;

using Runs = std::vector<Transfer::Run>;

// One transfer under way. Each piece is the same stretch of every run, so each is a collective of the same pattern.
// The next piece comes from the device while this one is exchanged.
class Staging : public std::enable_shared_from_this<Staging> {
 public:
  explicit Staging(const Transfer& transfer)
      : transfer_(transfer),
        call_(transfer.call),
        sent_(transfer.sent()),
        received_(transfer.received()),
        element_(std::max<int64_t>(dtype_size(call_.dtype), 1)),
        stretch_(kPieceBytes / element_ / static_cast<int64_t>(std::max(sent_.size(), received_.size()))),
        description_(whole_description(call_.view(), transfer.group.ranks)),
        meeting_(transfer.group),
        knows_length_(call_.receive_counts.empty()) {
    for (const Runs* runs : {&sent_, &received_}) {
      for (const Transfer::Run run : *runs) longest_ = std::max(longest_, run.count);
    }
    for (size_t i = 0; i < kBuffers && (i == 0 || longest_ > stretch_); ++i) {
      sources_[i] = room_for(sent_);
      targets_[i] = room_for(received_);
    }
  }

  int32_t advance(Stream& stream, const Frame& frame, const keel_launch_args& args) {
    stream.keep(shared_from_this());
    if (asked_ == 0) ask_for_piece(stream, frame);
    if (!knows_length_) {
      // Only between them do the ranks know the longest of unequal parts.
      const keel_collective finding{.description = description_.c_str(),
                                    .pattern = KEEL_PATTERN_ALL_REDUCE,
                                    .reduction = KEEL_REDUCE_MAX,
                                    .dtype = KEEL_I64,
                                    .count = 1};
      const int32_t progress = meeting_.exchange(args, finding, &longest_, &longest_);
      if (progress != KEEL_LAUNCH_DONE) return progress;
      knows_length_ = true;
    }
    if (arrived_ == piece_) return KEEL_LAUNCH_YIELDED;
    const bool is_last = (piece_ + 1) * stretch_ >= longest_;
    if (!is_last && asked_ == piece_ + 1) {
      ask_for_piece(stream, frame);
      return KEEL_LAUNCH_YIELDED;  // The fence sets the device going.
    }
    const int32_t progress = meeting_.exchange(args, this_piece().view(), sources_[piece_ % kBuffers].get(),
                                               targets_[piece_ % kBuffers].get());
    if (progress != KEEL_LAUNCH_DONE) return progress;
    for_each_stretch(
        received_, piece_, transfer_.target.place.in(frame), targets_[piece_ % kBuffers].get(),
        [&](const keel_buffer& there, std::byte* here, int64_t bytes) { stream.write(there, here, bytes); });
    ++piece_;
    return is_last ? KEEL_LAUNCH_DONE : KEEL_LAUNCH_YIELDED;
  }

 private:
  // A piece has arrived only once the stream is past the writing of the piece two before it.
  static constexpr size_t kBuffers = 2;
  using Buffer = std::unique_ptr<std::byte[]>;

  [[nodiscard]] int64_t count_in(int64_t piece, int64_t whole) const {
    return std::clamp<int64_t>(whole - piece * stretch_, 0, stretch_);
  }

  [[nodiscard]] Buffer room_for(const Runs& runs) const {
    int64_t count = 0;
    for (const Transfer::Run run : runs) count += count_in(0, run.count);
    return std::make_unique_for_overwrite<std::byte[]>(count * element_);
  }

  // On the host they lie end to end. Those that do so on the device too are one copy.
  template <class Copy>
  void for_each_stretch(const Runs& runs, int64_t piece, keel_buffer tensor, std::byte* here, const Copy& copy) const {
    for (size_t i = 0; i < runs.size();) {
      const int64_t first = runs[i].first + piece * stretch_;
      int64_t count = 0;
      for (; i < runs.size() && runs[i].first + piece * stretch_ == first + count; ++i) {
        count += count_in(piece, runs[i].count);
      }
      if (count > 0) copy(keel_buffer{tensor.memory, tensor.offset + first * element_}, here, count * element_);
      here += count * element_;
    }
  }

  // Even with nothing to read, no rank goes on before the work ahead of this has ended well.
  void ask_for_piece(Stream& stream, const Frame& frame) {
    for_each_stretch(
        sent_, asked_, transfer_.source.place.in(frame), sources_[asked_ % kBuffers].get(),
        [&](const keel_buffer& there, std::byte* here, int64_t bytes) { stream.read(here, there, bytes); });
    ++asked_;
    stream.then([this] { ++arrived_; });
  }

  [[nodiscard]] Collective this_piece() const {
    Collective piece = call_;
    piece.description = description_;
    piece.count = count_in(piece_, piece.count);
    for (int64_t& count : piece.part_counts) count = count_in(piece_, count);
    for (int64_t& count : piece.receive_counts) count = count_in(piece_, count);
    piece.part_offsets = end_to_end(piece.part_counts);
    return piece;
  }

  const Transfer& transfer_;
  const Collective& call_;
  Runs sent_;
  Runs received_;
  int64_t element_;
  int64_t stretch_;
  std::string description_;
  Meeting meeting_;
  bool knows_length_;
  int64_t longest_ = 0;
  std::array<Buffer, kBuffers> sources_;
  std::array<Buffer, kBuffers> targets_;
  int64_t piece_ = 0;  // These three count pieces: exchanged, asked of the device, and arrived from it.
  int64_t asked_ = 0;
  int64_t arrived_ = 0;
};

}  // namespace

int32_t stage(const Transfer& transfer, Stream& stream, const Frame& frame, const keel_launch_args& args) {
  if (!stream.host_state) stream.host_state = std::make_shared<Staging>(transfer);
  const int32_t progress = static_cast<Staging*>(stream.host_state.get())->advance(stream, frame, args);
  if (progress == KEEL_LAUNCH_DONE) stream.host_state.reset();
  return progress;
}

void through_host(Steps& steps, const Transfer& transfer) {
  steps.host([transfer](Stream& stream, const Frame& frame, const keel_launch_args& args) {
    return stage(transfer, stream, frame, args);
  });
}

}  // namespace keel::gpu
