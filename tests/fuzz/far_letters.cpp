// What ranks on two machines send each other, with mailboxes in place of MPI. One message is spoilt while the group
// forms, is split or runs a collective. Both ranks then end, and neither asks its transport for what is not there.
#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

#include "api/facade.h"
#include "base/callback.h"
#include "checks.h"
#include "comm/group/group.h"
#include "comm/group/post.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

constexpr int64_t kRankMessages = 13;  // A few more than a rank sends in a round.
constexpr int32_t kPollsOfSilence = 40;

struct Mailboxes {
  std::mutex mutex;
  std::map<std::pair<int32_t, int32_t>, std::deque<std::vector<std::byte>>> waiting;  // By reader and channel.
  std::array<int32_t, 2> empty_polls{};                                               // Since anything was sent.
  std::array<bool, 2> ended{};
  int64_t victim = static_cast<int64_t>(below(kRankMessages));
  bool spoilt = false;
};

class FarRank {
 public:
  FarRank(Mailboxes &boxes, int32_t rank) : boxes_(boxes), rank_(rank) {}

  // Gives the first refusal, or says whether the sum was right.
  std::string take_part(int64_t count) {
    static constexpr keel_transport_ranks kTable{
        .size = sizeof kTable, .close = [](void *) {}, .send = send, .receive = receive, .test = test, .abandon = end};
    keel_device *host = open_host();
    keel_group *whole = nullptr, *part = nullptr;
    std::vector<float> sum(count, 1.0F);
    keel_status status = guard([&] {
      const auto team = std::make_shared<comm::Team>("mailboxes", kTable, this, keel_team_info{rank_, 2});
      whole = to_handle<keel_group>(
          comm::Group::of_team(from_handle<Context>(host, "host"), team, {kPatienceNs}, Deadline::after(kPatienceNs)));
    });
    if (status == KEEL_OK) status = keel_group_split(whole, 0, -rank_, &part);
    summing_ = true;
    if (status == KEEL_OK) status = add_up(host, part, sum);
    require(status != KEEL_INTERNAL && status != KEEL_TIMEOUT, keel_status_name(status));
    const std::string outcome = status != KEEL_OK                 ? keel_last_error()
                                : sum == std::vector(count, 2.0F) ? ""
                                                                  : "altered";
    require(status == KEEL_OK || !outcome.empty(), "a refusal has no message");
    for (keel_group *group : {part, whole}) keel_group_release(group);
    keel_device_release(host);
    const std::lock_guard lock(boxes_.mutex);
    boxes_.ended[rank_] = true;
    return outcome;
  }

 private:
  struct Request {
    int32_t channel = -1;  // A send has none, and has finished.
    std::span<std::byte> room;
  };

  static keel_status add_up(keel_device *host, keel_group *group, std::vector<float> &elements) {
    const auto count = std::ssize(elements);
    const keel_tensor_desc desc{sizeof desc, KEEL_F32, 0, 1, &count, nullptr, elements.data()};
    const keel_attr attr = KEEL_HANDLE_ATTR("group", group);
    keel_tensor *tensor = nullptr;
    keel_op *op = nullptr;
    require_ok(keel_tensor_wrap(host, &desc, nullptr, nullptr, &tensor));
    keel_status status = keel_op_create(host, "all_reduce", &attr, 1, &op);
    if (status == KEEL_OK) status = keel_op_run(op, &tensor, 1, &tensor, 1, nullptr, nullptr);
    keel_op_release(op);
    keel_tensor_release(tensor);
    return status;
  }

  static FarRank &checked(void *team, int32_t peer, int32_t channel) {
    auto &self = *static_cast<FarRank *>(team);
    require(peer == 1 - self.rank_ && channel >= 0 && channel <= KEEL_MAX_CHANNEL, "no such peer or channel");
    return self;
  }

  // Only rank 0 does damage, so that one thread makes the round's choices.
  void spoil_message(std::vector<std::byte> &message) const {
    comm::Letter letter{};
    std::memcpy(&letter, message.data(), sizeof letter);
    if (one_in(8)) std::memset(letter.text, 'x', sizeof letter.text);
    if (one_in(8)) letter.delivery = static_cast<comm::Delivery>(below(4));
    if (one_in(8)) ++letter.signature;
    if (one_in(8)) letter.rounds = awkward_number();
    if (one_in(3)) spoil_bytes(letter.brief);
    if (one_in(3)) spoil_bytes(std::span(letter.brief).subspan(offsetof(comm::Card, address)));
    if (one_in(2)) spoil_bytes(std::as_writable_bytes(std::span(&letter, 1)).subspan(comm::kTextBytes));
    std::memcpy(message.data(), &letter, sizeof letter);
    if (one_in(10)) message.resize(1 + below(message.size() + 64));
    boxes_.spoilt = true;
  }

  static keel_status send(void *team, int32_t peer, int32_t channel, const void *data, int64_t bytes, void **out) {
    FarRank &self = checked(team, peer, channel);
    const std::lock_guard lock(self.boxes_.mutex);
    const auto *const first = static_cast<const std::byte *>(data);
    auto &message = self.boxes_.waiting[{peer, channel}].emplace_back(first, first + bytes);
    // Letters before the sum's have a card, or nothing. The ranks share a machine, and must not find that out.
    for (size_t i = 0; !self.summing_ && i < sizeof(comm::Card::machine); ++i) {
      message[offsetof(comm::Letter, brief) + offsetof(comm::Card, machine) + i] ^= std::byte{0x5A};
    }
    if (self.sent_++ == self.boxes_.victim && self.rank_ == 0) self.spoil_message(message);
    self.boxes_.empty_polls = {};
    *out = new Request;
    return KEEL_OK;
  }

  static keel_status receive(void *team, int32_t peer, int32_t channel, void *data, int64_t capacity, void **out) {
    checked(team, peer, channel);
    if (data) *out = new Request{channel, {static_cast<std::byte *>(data), static_cast<size_t>(capacity)}};
    return KEEL_OK;
  }

  static keel_status test(void *team, void *given, int32_t *out_finished) {
    const auto &self = *static_cast<FarRank *>(team);
    std::unique_ptr<Request> request(static_cast<Request *>(given));
    Mailboxes &boxes = self.boxes_;
    const std::lock_guard lock(boxes.mutex);
    auto &box = boxes.waiting[{self.rank_, request->channel}];
    if (request->channel >= 0 && box.empty()) {
      const auto is_silent = [&](int32_t rank) {
        return boxes.ended[rank] || boxes.empty_polls[rank] > kPollsOfSilence;
      };
      ++boxes.empty_polls[self.rank_];
      if (boxes.spoilt && is_silent(0) && is_silent(1)) return fail_callback(KEEL_PEER_LOST, "it fell silent");
      std::ignore = request.release();
      return KEEL_OK;
    }
    *out_finished = 1;
    if (request->channel < 0) return KEEL_OK;
    const std::vector<std::byte> message = std::move(box.front());
    box.pop_front();
    if (message.size() > request->room.size()) return fail_callback(KEEL_PEER_LOST, "it was truncated");
    std::ranges::copy(message, request->room.begin());
    return KEEL_OK;
  }

  static int32_t end(void * /*team*/, void *request) {
    delete static_cast<Request *>(request);
    return 1;
  }

  Mailboxes &boxes_;
  int32_t rank_;
  int64_t sent_ = 0;
  bool summing_ = false;
};

void try_far_letters() {
  Mailboxes boxes;
  const int64_t count = pick({2, 1000, 1000, 70'000});
  std::array<std::string, 2> outcomes;
  std::thread other([&] { outcomes[1] = FarRank(boxes, 1).take_part(count); });
  outcomes[0] = FarRank(boxes, 0).take_part(count);
  other.join();
  for (const std::string &outcome : outcomes) {
    require(outcome.empty() || boxes.spoilt, "a faultless peer caused a failure", outcome);
    reach(!outcome.empty() ? outcome.c_str() : boxes.spoilt ? "unharmed" : "faultless");
  }
}

constexpr const char *kFarDepths[] = {"faultless",  "unharmed",       "disagree",     "out of turn",
                                      "too little", "does not share", "wrong address"};

}  // namespace

const Target kFarLetters{"mpi", 200, try_far_letters, kFarDepths};

}  // namespace keel::fuzz
