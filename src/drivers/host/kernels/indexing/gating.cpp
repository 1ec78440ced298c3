#include <utility>

#include "base/error.h"
#include "drivers/host/kernels/indexing/boxes.h"
#include "drivers/host/kernels/indexing/indexing.h"
#include "drivers/host/kernels/indexing/indices.h"

namespace keel::host {
namespace {

constexpr int32_t kDropped = -1;
constexpr int64_t kPieceChoices = 16384;

// A counting sort. Each piece of the choices counts its own, the counts become first rows, and each piece places its
// own.
class Gating final : public Kernel {
  enum Phase : int64_t { kCount, kSum, kPlace };

 public:
  explicit Gating(const Node& node)
      : ids_(node.matrix("expert_ids", 0)),
        token_index_(node.list("token_index")),
        offsets_(node.list("offsets")),
        source_index_(node.list("source_index")),
        inverse_(node.matrix("inverse", 0)),
        per_token_(node["expert_ids"].size(1)),
        experts_(node.attrs().integer("num_experts")),
        groups_(offsets_.rows() - 1),
        pieces_(Cut::evenly(ids_.columns(), std::max(kPieceChoices, groups_))),
        chosen_(reserve<int32_t>(ids_.columns())),
        rows_(reserve<int32_t>(pieces_.parts() * groups_)),
        used_(reserve<int32_t>(1)) {
    const std::span<const int64_t> local = node.attrs().ints("local_experts");
    if (!local.empty()) group_of_.resize(experts_, kDropped);
    for (size_t group = 0; group < local.size(); ++group) group_of_[local[group]] = static_cast<int32_t>(group);
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override {
    if (phase == kSum) return 1;
    return phase <= kPlace ? pieces_.parts() : kNoMorePhases;
  }

  void run(const Frame& frame, Tile tile) const override {
    if (tile.phase == kSum) return sum(frame);
    int32_t* const rows = rows_.in(frame) + tile.index * groups_;
    tile.phase == kCount ? count(frame, pieces_.part(tile.index), rows) : place(frame, pieces_.part(tile.index), rows);
  }

 private:
  // A tensor of one axis, held so that a store through it need not reload where it is.
  class Column {
   public:
    Column(const Frame& frame, const Matrix& list) : first_(list.row(frame, 0)), stride_(list.row_axes().stride()) {}
    void put(int64_t row, int64_t value) const {
      const auto narrow = static_cast<int32_t>(value);
      std::memcpy(first_ + row * stride_, &narrow, sizeof narrow);
    }

   private:
    std::byte* first_;
    int64_t stride_;
  };

  void count(const Frame& frame, Interval choices, int32_t* counts) const {
    std::fill_n(counts, groups_, 0);
    for_each_chunk({0, choices.first, choices.count()}, [&](Span span) {
      Chunk<int64_t> ids;
      copy_indices(frame, ids_, span, ids.data());
      int32_t* const chosen = chosen_.in(frame) + span.first;
      for (int64_t i = 0; i < span.count; ++i) {
        const int64_t id = ids.items[i];
        if (id < kDropped || id >= experts_) {
          fail(KEEL_OUT_OF_RANGE, "'expert_ids': expected -1 or one of the {} experts, got {} for token {}", experts_,
               ids.items[i], (span.first + i) / per_token_);
        }
        chosen[i] = id == kDropped || group_of_.empty() ? static_cast<int32_t>(id) : group_of_[id];
        if (chosen[i] != kDropped) ++counts[chosen[i]];
      }
    });
  }

  void sum(const Frame& frame) const {
    const Column offsets(frame, offsets_);
    int32_t* const rows = rows_.in(frame);
    const int64_t end = pieces_.parts() * groups_;
    int32_t row = 0;
    for (int64_t group = 0; group < groups_; ++group) {
      offsets.put(group, row);
      for (int64_t at = group; at < end; at += groups_) row += std::exchange(rows[at], row);
    }
    offsets.put(groups_, row);
    *used_.in(frame) = row;
  }

  void place(const Frame& frame, Interval choices, int32_t* next_rows) const {
    const Column tokens(frame, token_index_);
    const Column sources(frame, source_index_);
    int32_t* const chosen = chosen_.in(frame);
    const int64_t per_token = per_token_;
    for (int64_t at = choices.first, token = at / per_token; at < choices.end; ++at) {
      token += at == (token + 1) * per_token ? 1 : 0;
      if (chosen[at] == kDropped) continue;
      const int32_t row = chosen[at] = next_rows[chosen[at]]++;
      tokens.put(row, token);
      sources.put(row, at);
    }
    if (inverse_) inverse_.write_bytes(frame, {0, choices.first, choices.count()}, chosen + choices.first);
    for (int64_t row = std::max<int64_t>(choices.first, *used_.in(frame)); row < choices.end; ++row) {
      tokens.put(row, kDropped);
      sources.put(row, kDropped);
    }
  }

  Matrix ids_;
  Matrix token_index_;
  Matrix offsets_;
  Matrix source_index_;
  Matrix inverse_;
  int64_t per_token_;
  int64_t experts_;
  int64_t groups_;                 // The experts that are kept.
  std::vector<int32_t> group_of_;  // By expert. Empty if all are kept.
  Cut pieces_;
  Scratch<int32_t> chosen_;  // Each choice's group, and later its row.
  Scratch<int32_t> rows_;    // By piece and group: a count, and later the next row.
  Scratch<int32_t> used_;
};

}  // namespace

std::unique_ptr<Kernel> make_gating(const Node& node) { return std::make_unique<Gating>(node); }

}  // namespace keel::host
