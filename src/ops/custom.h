// A user's operator: a checked copy of its definition, whose shape rule is the user's.
#pragma once

#include <keel/custom_op.h>

#include "ops/owned_operator.h"

namespace keel {

class CustomOperator final : public OwnedOperator {
 public:
  explicit CustomOperator(const keel_custom_op& given);
  ~CustomOperator() {
    if (releases_ && definition_.release) definition_.release(definition_.user);
  }

  // Called last, once nothing can fail any more, because a refused call must not release the caller's data.
  void take_over_user() noexcept { releases_ = true; }

 private:
  CustomOperator(const keel_custom_op& definition, const keel_schema& given);

  keel_custom_op definition_;
  bool releases_ = false;
};

}  // namespace keel
