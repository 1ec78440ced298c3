// Whether strided layouts share memory. Comparing extents alone would refuse the two halves of one row.
#include <algorithm>
#include <numeric>
#include <vector>

#include "base/layout.h"

namespace keel {
namespace {

// Decides whether a sum of terms, each a stride times a whole number from 0 to a bound, can equal a target.
class BoundedSum {
 public:
  void add(int64_t stride, int64_t bound) {
    if (stride == 0 || bound <= 0) return;
    const auto same = std::ranges::find(terms_, std::abs(stride), &Term::stride);
    if (same != terms_.end()) {
      same->bound += bound;
    } else {
      terms_.push_back({std::abs(stride), bound});
    }
  }

  bool may_reach(int64_t target) {
    std::ranges::sort(terms_, {}, &Term::stride);
    int64_t reach = 0;
    int64_t divisor = 0;
    for (Term& term : terms_) {
      term.reach_below = reach;
      term.divisor = divisor = std::gcd(divisor, term.stride);
      reach += term.stride * term.bound;
    }
    return target >= 0 && target <= reach && search(terms_.size(), target);
  }

 private:
  struct Term {
    int64_t stride;
    int64_t bound;
    int64_t reach_below = 0;  // The most that the smaller terms add up to.
    int64_t divisor = 0;      // Divides this term and the smaller ones.
  };

  bool search(size_t count, int64_t target) {
    if (count == 0) return target == 0;
    const Term& term = terms_[count - 1];
    if (target % term.divisor != 0) return false;
    const int64_t fewest = divide_up(std::max<int64_t>(target - term.reach_below, 0), term.stride);
    for (int64_t n = std::min(term.bound, target / term.stride); n >= fewest; --n) {
      if (--budget_ < 0 || search(count - 1, target - n * term.stride)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int budget_ = 100'000;  // The problem is NP-hard, though layouts that people make take a few steps.
};

}  // namespace

bool overlaps_itself(const Layout& layout) {
  if (element_count(layout.type) == 0) return false;
  // Two indices that meet first differ on some axis, by 1 or more, and then by anything on the later ones.
  for (int32_t first = 0; first < layout.type.rank; ++first) {
    const int64_t stride = std::abs(layout.strides[first]);
    if (layout.type.shape[first] == 1) continue;
    BoundedSum sum;
    sum.add(stride, layout.type.shape[first] - 2);
    int64_t target = -stride;
    for (int32_t axis = first + 1; axis < layout.type.rank; ++axis) {
      const int64_t steps = layout.type.shape[axis] - 1;
      sum.add(layout.strides[axis], 2 * steps);
      target += std::abs(layout.strides[axis]) * steps;
    }
    if (sum.may_reach(target)) return true;
  }
  return false;
}

bool overlap(const Layout& a, const Layout& b, int64_t distance) {
  if (element_count(a.type) == 0 || element_count(b.type) == 0) return false;
  // They meet if a walk up from a's lowest byte and a walk down from b's highest cover the gap between the two.
  BoundedSum sum;
  for (const Layout* layout : {&a, &b}) {
    const int64_t size = dtype_size(layout->type.dtype);
    sum.add(1, size - 1);
    for (int32_t axis = 0; axis < layout->type.rank; ++axis) {
      sum.add(layout->strides[axis] * size, layout->type.shape[axis] - 1);
    }
  }
  return sum.may_reach(distance + extent(b).high - 1 - extent(a).low);
}

}  // namespace keel
