#include "drivers/common/meeting.h"

namespace keel {
namespace {

// Of a part of an all_to_all: its sender adds this to its balance, and its receiver subtracts it.
uint64_t fingerprint(uint64_t sender, uint64_t receiver, uint64_t count) noexcept {
  uint64_t word = 0;
  for (const uint64_t part : {sender, receiver, count}) {
    word = (word + part + 1) * 0x9E37'79B9'7F4A'7C15;
    word ^= word >> 29;
  }
  return word;
}

}  // namespace

Agreement Agreement::on(const Collective& call, const keel_driver_group& group) {
  Agreement agreement{whole_description(call.view(), group.ranks)};
  if (call.receive_counts.empty()) return agreement;
  uint64_t& balance = agreement.balance.emplace(0);
  for (int32_t other = 0; other < group.ranks; ++other) {
    balance += fingerprint(group.rank, other, call.part_counts[other]) -
               fingerprint(other, group.rank, call.receive_counts[other]);
  }
  return agreement;
}

int32_t Meeting::exchange(const keel_launch_args& args, keel_collective collective, const void* source, void* target) {
  if (!exchange_) {
    collective.size = sizeof collective;
    void* planned = nullptr;
    check_keel(group_.plan(&group_, &collective, &planned));
    exchange_.reset(planned);
  }
  int32_t progress = KEEL_LAUNCH_DONE;
  check_keel(group_.advance(exchange_.get(), source, target, &args, &progress));
  if (progress == KEEL_LAUNCH_DONE) exchange_.reset();
  return progress;
}

int32_t Meeting::agree(const keel_launch_args& args, const Agreement& agreement) {
  const auto& [description, balance] = agreement;
  if (!exchange_) balance_ = balance.value_or(0);
  const keel_collective meeting{.description = description.c_str(),
                                .pattern = balance ? KEEL_PATTERN_ALL_REDUCE : KEEL_PATTERN_BARRIER,
                                .dtype = KEEL_I64,
                                .count = balance ? 1 : 0};
  const int32_t progress = exchange(args, meeting, &balance_, &balance_);
  if (progress == KEEL_LAUNCH_DONE && balance_ != 0) refuse("ranks disagree on the counts of all_to_all");
  return progress;
}

}  // namespace keel
