// A domain's board. The fuzzer is a member that seals nonsense, scribbles, and damages the file. The real member can
// still be described and steered, and its work is done once the nonsense stops.
#include "sched/domain/board.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/time.h"
#include "checks.h"
#include "sched/domain/member.h"
#include "spoil.h"
#include "target.h"

namespace keel::fuzz {
namespace {

constexpr const char *kDomain = "fuzz";
constexpr int64_t kRivalPid = INT32_MAX;  // No process has it.
constexpr int64_t kTruncated = 3777;      // A priority that only the lower half of a word has.

template <class T>
T maybe_spoilt(T value) {
  if (strikes(2)) spoil(value);
  return value;
}

// The number of the segment stays, since another would be some other program's.
void spoil_file(const Board &board) {
  const shmem::Fd file = shmem::Fd::open("open the board", [&] { return open(board.path().c_str(), O_RDWR); });
  std::array<uint32_t, 8> header{};
  require(pread(file.get(), &header, sizeof header, 0) == sizeof header, "the board has no header");
  const uint32_t segment = header[3];
  spoil(header);
  header[3] = segment;
  const off_t bytes = one_in(4) ? pick({0, 5, 12, 16, 24}) : 32;
  require(pwrite(file.get(), &header, sizeof header, 0) > 0 && ftruncate(file.get(), bytes) == 0, "cannot write");
}

void claim_the_device(const Board &board, uint64_t processor) {
  const int64_t now = now_ns();
  Presence presence{.until = now + kPresenceNs, .processor = processor, .pid = kRivalPid};
  presence.policy = one_in(4) ? static_cast<int64_t>(below(5)) : 0;
  presence.claim = maybe_spoilt(Claim{.lease_until = now + kLeaseNs,
                                      .rank = {pick<int64_t>({-1, 0, 0, 1}), awkward_number()},
                                      .width = 1024,
                                      .virtual_time = pick<int64_t>({0, 1000, INT64_MAX / 4}),
                                      .running_width = static_cast<int64_t>(below(2)),
                                      .looks_at = one_in(2) ? awkward_number() : 0});
  board.memory()->seats[board.seat()].presence.write(presence);
}

void report_nonsense(const Board &board) {
  const BoardTerms terms = to_board({});
  Report report = maybe_spoilt(Report{.terms = terms, .policy = 1, .queue_count = 2, .device = FixedText<64>("host")});
  if (one_in(8)) report.terms[0] = (int64_t{1} << 32) + kTruncated;
  report.pid = kRivalPid;
  report.reported_at = INT64_MAX;  // Or the observer would wait for a fresh one.
  board.memory()->seats[board.seat()].report.write(report);
  for (int64_t id = 0; id < 2; ++id) {
    board.memory()->rows[board.seat()][id].write(maybe_spoilt(Row{.reported_at = INT64_MAX, .id = id, .terms = terms}));
  }
}

void mail_nonsense(Seat &seat, int64_t queue) {
  Mail mail{.until = now_ns() + kPatienceNs, .number = 1 + static_cast<int64_t>(below(1000)), .pid = getpid()};
  mail.queue = pick<int64_t>({0, queue, queue, -1});
  for (int64_t &term : mail.terms) term = one_in(3) ? awkward_number() : term;
  if (one_in(8)) mail.terms[0] = pick({INT64_MIN + 1, INT64_MAX});
  if (one_in(3)) mail.suspended = awkward_number();
  seat.mail.write(mail);
  for (ring(seat.bell); seat.answer.read().value_or(Answer{}).number != mail.number;) usleep(50);
  reach(seat.answer.read().value_or(Answer{}).status == KEEL_OK ? "mail obeyed" : "mail refused");
}

std::span<const keel_attr> entries_of(const keel_attr &group) {
  const keel_attr *entries = nullptr;
  size_t count = 0;
  require_ok(keel_facts_entries(static_cast<keel_facts *>(group.handle), &entries, &count));
  return {entries, count};
}

void require_sane_terms(const keel_attr &entry) {
  auto *const facts = static_cast<keel_facts *>(entry.handle);
  const double share = fact(facts, "share").real, floor = fact(facts, "floor").real;
  require(share >= 0.01 && share <= 10000 && floor >= 0 && floor <= 0.5 && fact(facts, "deadline_ns").integer >= 0,
          "impossible terms are shown");
  require(fact(facts, "priority").integer != kTruncated, "an impossible priority was cut down to a possible one");
}

void require_description() {
  keel_facts *facts = nullptr;
  require_ok(keel_domain_facts(kDomain, &facts));
  bool has_rival = false;
  for (const keel_attr &entry : entries_of(fact(facts, "members"))) {
    auto *const member = static_cast<keel_facts *>(entry.handle);
    require_sane_terms(entry);
    for (const keel_attr &queue : entries_of(fact(member, "queues"))) require_sane_terms(queue);
    has_rival = has_rival || fact(member, "pid").integer == kRivalPid;
  }
  reach(has_rival ? "rival shown" : "rival left out");
  keel_facts_release(facts);
}

// A scribble may have hidden the member until its next report.
void resume(int64_t queue) {
  const keel_attr running = KEEL_INT_ATTR("suspended", 0);
  keel_status status = KEEL_OK;
  while ((status = keel_domain_steer(kDomain, getpid(), queue, &running, 1, kPatienceNs)) == KEEL_NOT_FOUND)
    usleep(500);
  require_ok(status);
}

void work_beside(const Board &board, keel_device *host) {
  keel_queue *queue = nullptr;
  keel_tensor *tensor = nullptr;
  keel_facts *facts = nullptr;
  require_ok(keel_queue_create(host, nullptr, 0, &queue));
  require_ok(keel_tensor_create(host, KEEL_F32, nullptr, 0, nullptr, 0, &tensor));
  require_ok(keel_queue_facts(queue, &facts));
  const int64_t id = fact(facts, "id").integer;
  keel_facts_release(facts);

  Seat &seat = board.memory()->seats[board.seat() + 1];
  std::optional<Presence> real;
  while (!(real = seat.presence.read())) usleep(50);
  claim_the_device(board, real->processor);
  report_nonsense(board);
  mail_nonsense(seat, id);
  require_ok(keel_tensor_fill(tensor, 7, queue, nullptr));
  reach(keel_queue_synchronize(queue, 0) == KEEL_TIMEOUT ? "held back" : "ran at once");
  claim_the_device(board, real->processor);
  if (strikes(2)) spoil(seat);
  if (strikes(8)) spoil(board.memory()->seats_used);
  require_description();

  board.memory()->seats[board.seat()].presence.write({});
  resume(0);
  resume(id);
  float value = 0;
  require_ok(keel_queue_synchronize(queue, kPatienceNs));
  require_ok(keel_tensor_read(tensor, &value, sizeof value));
  require(value == 7, "a wrong result");
  keel_tensor_release(tensor);
  keel_queue_release(queue);
}

void try_a_board() {
  setenv("XDG_RUNTIME_DIR", std::filesystem::current_path().c_str(), 1);
  std::filesystem::remove_all("keel");
  Board board(kDomain, Board::Use::member);
  if (strikes(4)) spoil_file(board);
  claim_the_device(board, 0);
  const keel_attr options[] = {KEEL_TEXT_ATTR("domain", kDomain), KEEL_INT_ATTR("threads", 1),
                               KEEL_TEXT_ATTR("policy", pick({"priority", "share", "deadline"}))};
  setenv("KEEL_PRIORITY", pick({"0", "0", "1000", "-1000"}), 1);
  keel_device *host = nullptr;
  if (!accepted(keel_device_open("host", options, std::size(options), &host))) return;
  board.mend();
  work_beside(board, host);
  require_ok(keel_device_close(host, kPatienceNs));
  keel_device_release(host);
}

constexpr const char *kBoardDepths[] = {"held back",     "mail obeyed",    "mail refused",
                                        "rival shown",   "rival left out", "layout version",
                                        "IPC namespace", "has the policy", "this Keel lacks"};

}  // namespace

const Target kBoard{"board", 150, try_a_board, kBoardDepths};

}  // namespace keel::fuzz
