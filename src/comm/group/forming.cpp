// How groups come to be: by name, from a transport's team, or from part of another.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/parsing.h"
#include "base/stable_hash.h"
#include "comm/group/group.h"
#include "comm/group/launch.h"
#include "comm/group/lockstep.h"
#include "comm/group/passage.h"
#include "shmem/random.h"

namespace keel::comm {
namespace {

template <class T>
std::vector<T> gather(Group& group, std::string_view description, const T& own) {
  const std::vector<std::byte> bytes = group.all_gather(description, std::as_bytes(std::span(&own, 1)));
  std::vector<T> all(group.size());
  std::memcpy(all.data(), bytes.data(), bytes.size());
  return all;
}

// No user's name starts with a blank.
std::string private_name(uint64_t token) { return format(" {:016x}", token); }

// Once all have come, a deadline that is just passing should not undo that.
int64_t last_step_timeout(Deadline deadline) {
  constexpr int64_t kLeastNs = 2'000'000'000;
  return deadline.finite() ? std::max(deadline.remaining(), kLeastNs) : KEEL_FOREVER;
}

std::function<void()> meeting_check(const Group& group) {
  return [&group, clock = Interrupt::Clock(group.context().interrupt())]() mutable {
    group.check_lives();
    clock.check();
  };
}

// For a catch block. A death is told in this group's numbers, and a timeout must not invite the caller to try again.
[[noreturn]] void fail_meeting(Group& group) {
  const Error error = current_error();
  group.check_lives();
  abort_for(group, error);
  if (error.status() == KEEL_TIMEOUT) group.check();
  throw Error(error);
}

}  // namespace

Ref<Group> Group::open(Context& context, std::unique_ptr<Post> post, GroupOptions options, int64_t timeout_ns,
                       Post* whole) {
  Ref<Group> group = make<Group>(context, std::move(post), GroupOptions{timeout_ns});
  const Turn turn(*group);
  group->whole_ = whole;
  group->all_gather("joining", {});  // Every rank has got this far.
  group->options_ = options;
  group->whole_ = nullptr;
  return group;
}

Ref<Group> Group::join(Context& context, std::string_view name, int32_t rank, int32_t size, GroupOptions options,
                       Deadline deadline) {
  name = trimmed(name);
  if (name.empty()) refuse("name: expected some text, got none");
  if (name.size() > KEEL_MAX_GROUP_NAME) {
    fail(KEEL_LIMIT_EXCEEDED, "name: expected at most {} bytes, got {}", KEEL_MAX_GROUP_NAME, name.size());
  }
  if (size < 1) refuse("size: expected 1 or more, got {}", size);
  if (size > KEEL_MAX_MACHINE_RANKS) {
    fail(KEEL_LIMIT_EXCEEDED, "size: expected at most {} on one machine, got {}", KEEL_MAX_MACHINE_RANKS, size);
  }
  if (rank < 0 || rank >= size) refuse("rank: expected 0 to {}, got {}", size - 1, rank);
  Interrupt::Clock clock(context.interrupt());
  const Meeting meeting{.name = std::string(name), .deadline = deadline, .check = [&] { clock.check(); }};
  for (;;) {
    try {
      auto post = std::make_unique<Post>(std::vector<Card>(size), rank, nullptr, meeting);
      return open(context, std::move(post), options, last_step_timeout(deadline));
    } catch (const Error& error) {
      // A rank gave up or died just as the last one came. It may yet come back.
      const bool fell_through = error.status() == KEEL_PEER_CLOSED || error.status() == KEEL_PEER_LOST;
      if (fell_through && !deadline.passed()) continue;
      fail(fell_through ? KEEL_TIMEOUT : error.status(), "the group '{}': {}", name, error.what());
    }
  }
}

Ref<Group> Group::of_team(Context& context, const std::shared_ptr<Team>& team, GroupOptions options,
                          Deadline deadline) {
  if (team->info.size > KEEL_MAX_GROUP_SIZE) {
    fail(KEEL_LIMIT_EXCEEDED, "expected at most {} ranks, got {}", KEEL_MAX_GROUP_SIZE, team->info.size);
  }
  // Until they know better, the ranks take each other to be far away.
  const int32_t channel = team->take_channels();
  std::vector<Card> cards(team->info.size);
  for (int32_t rank = 0; rank < team->info.size; ++rank) {
    cards[rank] = {.machine = static_cast<uint64_t>(rank), .address = {rank, channel}};
  }
  auto post = std::make_unique<Post>(std::move(cards), team->info.rank, team, Meeting{.deadline = deadline});
  const Ref<Group> strangers = make<Group>(context, std::move(post), GroupOptions{last_step_timeout(deadline)});
  const Turn turn(*strangers);
  return strangers->form_part("joining", {.machine = stable_hash(machine_identity())}, options);
}

Ref<Group> Group::split(int32_t color, int32_t key) {
  if (color < KEEL_NO_COLOR) refuse("color: expected 0 or more, or KEEL_NO_COLOR, got {}", color);
  context_->check_open();
  const Turn turn(*this);
  const Card own{.machine = post_->card(rank()).machine, .color = color, .key = key};
  return in_lockstep(*this, [&] { return form_part("split", own, options_); });
}

Ref<Group> Group::form_part(std::string_view description, Card own, GroupOptions options) {
  const std::shared_ptr<Team> team = spans_machines() ? post_->far_ranks()->team() : nullptr;
  own.token = shmem::random_number();
  own.address = {post_->card(rank()).address.team_rank, team ? team->take_channels() : 0};
  const std::vector<Card> all = gather(*this, description, own);
  if (std::ranges::any_of(all, [](const Card& card) { return card.address.channel > KEEL_MAX_CHANNEL; })) {
    fail(KEEL_LIMIT_EXCEEDED, "groups that span machines have been split {} times, which is the limit",
         (KEEL_MAX_CHANNEL + 1) / Team::kGroupChannels - 2);  // Two groups made the first.
  }

  for (int32_t other = 0; other < size(); ++other) {
    const auto [team_rank, channel] = all[other].address;
    if (team_rank != post_->card(other).address.team_rank || channel < 0 || channel % Team::kGroupChannels != 0) {
      post_->fail_and_throw(KEEL_PROTOCOL_ERROR, format("rank {} gave a wrong address", other));
    }
  }

  std::vector<Card> cards;
  std::ranges::copy_if(all, std::back_inserter(cards), [&](const Card& card) { return card.color == own.color; });
  std::ranges::stable_sort(cards, {}, &Card::key);
  const auto new_rank = static_cast<int32_t>(std::ranges::find(cards, own.token, &Card::token) - cards.begin());
  const Meeting meeting{.name = private_name(std::ranges::find(cards, own.machine, &Card::machine)->token),
                        .deadline = Deadline::after(options_.timeout_ns),
                        .check = meeting_check(*this)};
  try {
    Ref<Group> part;
    if (own.color != KEEL_NO_COLOR) {
      part = open(*context_, std::make_unique<Post>(std::move(cards), new_rank, team, meeting), options,
                  options_.timeout_ns, post_.get());
    }
    all_gather(description, {});  // Or a rank that went on and exited would fail those that are still meeting.
    return part;
  } catch (...) {
    fail_meeting(*this);
  }
}

std::vector<shmem::Fd> Group::all_gather_descriptors(std::string_view description, shmem::Fd own) {
  try {
    const uint64_t token = gather(*this, description, shmem::random_number()).front();
    std::vector<shmem::Fd> all;
    if (size() == 1) {
      all.push_back(std::move(own));
      return all;
    }
    std::vector<int32_t> ranks(size());
    std::iota(ranks.begin(), ranks.end(), 0);
    const int descriptor = own.get();
    return meet({private_name(token),
                 ranks,
                 rank(),
                 {&descriptor, 1},
                 Deadline::after(options_.timeout_ns),
                 meeting_check(*this)});
  } catch (...) {
    fail_meeting(*this);
  }
}

}  // namespace keel::comm
