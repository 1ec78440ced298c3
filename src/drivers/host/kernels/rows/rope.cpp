#include "base/error.h"
#include "drivers/host/caches.h"
#include "drivers/host/kernels/rows/rows.h"

namespace keel::host {
namespace {

// The queries or the keys. A row is one token, and has all its heads.
struct Heads {
  Heads(const Node& node, const char* input, const char* output)
      : count(node[output] ? node[input].size(-2) : 0), from(node.matrix(input, -2)), to(node.matrix(output, -2)) {}
  int64_t count;
  Matrix from;
  Matrix to;
};

class Rope final : public Kernel {
 public:
  explicit Rope(const Node& node)
      : simd_(node.simd()),
        reach_(reach_for(node, node["q"])),
        interleaved_(node.attrs().text("mode") == "interleaved"),
        sections_(node.attrs().integer("sections")),
        heads_{Heads(node, "q", "q_out"), Heads(node, "k", "k_out")},
        cos_(node.matrix("cos", 1)),
        sin_(node.matrix("sin", 1)),
        positions_(node.list("positions")) {
    const Operand q = node["q"];
    const int64_t per_token = (heads_[0].count + heads_[1].count) * q.size(-1);
    const int64_t tokens = per_token > 0 ? product(dims(q.layout.type).first(q.rank() - 2)) : 0;
    sequence_ = q.rank() > 2 ? q.size(-3) : 1;
    grid_ = Grid::of_whole_rows(tokens, per_token, Grid::kCheap / 2);
    head_size_ = q.size(-1);
    batch_ = std::max<int64_t>(2 * kChunk / std::max<int64_t>(head_size_, 1), 1);
    spare_ = reserve<float>(tokens > 0 ? 2 * cos_.columns() + batch_ * head_size_ : 0, node.lanes());
  }

  [[nodiscard]] int64_t tiles(const Frame& /*frame*/, int64_t phase) const override { return grid_.tiles(phase); }

  void run(const Frame& frame, Tile tile) const override {
    const int64_t pairs = cos_.columns();
    float* const spare = spare_.in(frame, tile.lane);
    const StreamFence fence(reach_);
    grid_.for_each_span(tile.index, [&](Span token) {
      const int64_t position = positions_ ? positions_.integer(frame, token.row) : token.row % sequence_;
      if (position < 0 || position >= cos_.rows()) {
        fail(KEEL_OUT_OF_RANGE, "'positions': expected one of the {} rows of 'cos', got {}", cos_.rows(), position);
      }
      const float* const cos = cos_.read(frame, {position, 0, pairs}, spare);
      const float* const sin = sin_.read(frame, {position, 0, pairs}, spare + pairs);
      for (const Heads& heads : heads_) {
        for (int64_t head = 0; head < heads.count; head += batch_) {
          rotate(frame, heads, token.row, head, cos, sin, spare + 2 * pairs);
        }
      }
    });
  }

 private:
  void rotate(const Frame& frame, const Heads& heads, int64_t token, int64_t head, const float* cos, const float* sin,
              float* spare) const {
    const int64_t pairs = cos_.columns();
    const int64_t count = std::min(batch_, heads.count - head);
    const Span span{token, head * head_size_, count * head_size_};
    const float* const x = heads.from.read(frame, span, spare);
    float* const y = heads.to.target(frame, span, spare);
    const int64_t section = pairs / sections_;
    for (int64_t first = 0; first < pairs; first += section) {
      simd_.rotate({cos + first, sin + first, section, interleaved_}, x + 2 * first,
                   sink_for(y, spare, x, reach_).after(2 * first), count, head_size_);
    }
    for (int64_t first = 0; x != y && 2 * pairs < head_size_ && first < span.count; first += head_size_) {
      std::copy(x + first + 2 * pairs, x + first + head_size_, y + first + 2 * pairs);
    }
    heads.to.write(frame, span, y);
  }

  const Simd& simd_;
  Reach reach_;
  bool interleaved_;
  int64_t sections_;
  int64_t sequence_;
  int64_t head_size_;
  int64_t batch_;  // The heads that are rotated in one go.
  std::array<Heads, 2> heads_;
  Matrix cos_;
  Matrix sin_;
  Matrix positions_;
  Grid grid_;
  Scratch<float> spare_;
};

}  // namespace

std::unique_ptr<Kernel> make_rope(const Node& node) { return std::make_unique<Rope>(node); }

}  // namespace keel::host
