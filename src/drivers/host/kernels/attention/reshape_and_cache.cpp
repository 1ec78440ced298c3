#include "base/error.h"
#include "drivers/host/kernels/attention/attention.h"

namespace keel::host {
namespace {

class ReshapeAndCache final : public Kernel {
 public:
  explicit ReshapeAndCache(const Node& node)
      : slots_(node.list("slots")),
        k_(node.matrix("k", 1)),
        k_cache_(node.matrix("k_cache", 2)),
        v_(node.matrix("v", 1)),
        v_cache_(node.matrix("v_cache", 2)),
        grid_(Grid::of_whole_rows(k_.rows(), k_.columns() + (v_ ? v_.columns() : 0), Grid::kCheap)) {}

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    grid_.for_each_span(tile.index, [&](Span token) {
      const int64_t slot = slots_.integer(frame, token.row);
      if (slot < 0) return;
      if (slot >= k_cache_.rows()) {
        fail(KEEL_OUT_OF_RANGE, "'slots': expected one of the cache's {}, got {} for token {}", k_cache_.rows(), slot,
             token.row);
      }
      copy_span(frame, k_, {token.row, 0, k_.columns()}, k_cache_, slot);
      if (v_) copy_span(frame, v_, {token.row, 0, v_.columns()}, v_cache_, slot);
    });
  }

 private:
  Matrix slots_;
  Matrix k_;
  Matrix k_cache_;
  Matrix v_;
  Matrix v_cache_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Kernel> make_reshape_and_cache(const Node& node) { return std::make_unique<ReshapeAndCache>(node); }

}  // namespace keel::host
