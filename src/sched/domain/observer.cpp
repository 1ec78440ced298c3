#include "sched/domain/observer.h"

#include "base/error.h"
#include "base/settings.h"
#include "sched/domain/member.h"
#include "sched/policy/policies.h"
#include "sched/queue.h"

namespace keel {
namespace {

constexpr int64_t kReportWaitNs = 200'000'000;
constexpr int64_t kMailLifeNs = 100'000'000;

std::string name_or_default(std::string_view name) {
  const std::string chosen = name.empty() ? setting("KEEL_DOMAIN") : std::string(name);
  return chosen.empty() ? "default" : chosen;
}

std::vector<size_t> taken_seats(const Board& board) {
  std::vector<size_t> taken;
  for (size_t index = 0; board.memory() && index < kSeats; ++index) {
    if (board.is_taken(index)) taken.push_back(index);
  }
  return taken;
}

// Members answer in microseconds, and ringing back would cost them more than this costs the observer.
void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(500)); }

bool is_fresh(const Report& report, int64_t asked_at) {
  return report.answers == asked_at || report.reported_at >= asked_at;
}

// Has each member write a fresh report, and waits for those that can. Gives the time of asking.
int64_t gather_reports(const Board& board, std::vector<size_t> awaited) {
  const int64_t asked_at = now_ns();
  for (const size_t index : awaited) {
    board.memory()->seats[index].report_wanted.store(asked_at);
    ring(board.memory()->seats[index].bell);
  }
  for (int64_t now = asked_at; !awaited.empty() && now < asked_at + kReportWaitNs; now = now_ns()) {
    pause_briefly();
    std::erase_if(awaited, [&](size_t index) {
      const std::optional<Report> report = board.memory()->seats[index].report.read();
      return report && is_fresh(*report, asked_at);
    });
  }
  return asked_at;
}

void describe_queue(const Row& row, Facts& queues) {
  const std::optional<Terms> terms = from_board(row.terms);
  if (!terms) return;
  Facts& facts = queues.add_group(format("{}", row.id).c_str());
  facts.add_int("id", row.id);
  facts.add_text("name", std::string(row.name.view()));
  facts.add_text("state", state_name(static_cast<Queue::State>(row.state)));
  terms->describe(facts);
  facts.add_int("pending", row.pending);
  facts.add_int("completed", row.completed);
  facts.add_int("interruptions", row.interruptions);
  facts.add_int("device_ns", row.device_ns);
  facts.add_int("waiting_ns", row.waiting_ns);
}

void describe_member(const Board& board, size_t index, const Report& report, bool responding, Facts& members) {
  const std::optional<Terms> terms = from_board(report.terms);
  if (!terms) return;
  Facts& facts = members.add_group(format("{}", index).c_str());
  facts.add_int("pid", report.pid);
  facts.add_text("command", std::string(report.command.view()));
  facts.add_text("device", std::string(report.device.view()));
  facts.add_int("responding", responding ? 1 : 0);
  facts.add_int("suspended", report.suspended != 0 ? 1 : 0);
  terms->describe(facts);
  facts.add_int("time_ns", report.reported_at);
  facts.add_int("device_ns", report.device_ns);
  facts.add_int("queue_count", report.queue_count);
  Facts& queues = facts.add_group("queues");
  std::vector<int64_t> seen;
  for (int64_t i = 0; i < std::min<int64_t>(report.queue_count, kRows); ++i) {
    const std::optional<Row> row = board.memory()->rows[index][i].read();
    // The next report may be half written by now, with a queue in another row.
    if (!row || row->reported_at < report.reported_at || std::ranges::find(seen, row->id) != seen.end()) continue;
    seen.push_back(row->id);
    describe_queue(*row, queues);
  }
}

Mail mail_for(int64_t pid, int64_t queue, std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kSuspended[] = {spec::flag("suspended", false, "")};
  const auto [change, bound] = TermsChange::parse(options, kSuspended, "steering");
  Mail mail{.number = now_ns(), .pid = pid, .queue = queue};
  if (change.priority) mail.terms[0] = *change.priority;
  if (change.share) mail.terms[1] = *change.share;
  if (change.deadline_ns) mail.terms[2] = *change.deadline_ns;
  if (change.floor) mail.terms[3] = *change.floor;
  if (AttrView(options).find("suspended")) mail.suspended = bound.view().integer("suspended");
  return mail;
}

}  // namespace

Ref<Facts> describe_domain(std::string_view name) {
  const Board board(name_or_default(name), Board::Use::observer);
  const std::vector<size_t> taken = taken_seats(board);
  const int64_t asked_at = gather_reports(board, taken);

  Ref<Facts> facts = make<Facts>();
  facts->add_text("name", board.domain());
  facts->add_text("path", board.path());
  Facts& members = facts->add_group("members");
  const Policy* policy = nullptr;
  for (const size_t index : taken) {
    const std::optional<Report> report = board.memory()->seats[index].report.read();
    if (!report || report->pid == 0) continue;
    const bool responding = is_fresh(*report, asked_at);
    if (!policy || responding) policy = numbered_policy(report->policy);
    describe_member(board, index, *report, responding, members);
  }
  facts->add_text("policy", (policy ? *policy : kPolicies.front()).name);
  return facts;
}

bool steer_domain(std::string_view name, int64_t pid, int64_t queue, std::span<const keel_attr> options,
                  Deadline deadline) {
  if (pid <= 0) refuse("pid: expected a process id, got {}", pid);
  if (queue < 0) refuse("queue_id: expected a queue's id, or 0 for the process, got {}", queue);
  Mail mail = mail_for(pid, queue, options);
  const Board board(name_or_default(name), Board::Use::observer);

  // A process has a seat for each processor that it uses.
  std::vector<size_t> awaited = taken_seats(board);
  std::erase_if(awaited, [&](size_t index) {
    const std::optional<Report> report = board.memory()->seats[index].report.read();
    return !report || report->pid != pid;
  });
  if (awaited.empty()) fail(KEEL_NOT_FOUND, "pid: the domain '{}' has no process {}", board.domain(), pid);

  bool found = false;
  do {
    mail.until = now_ns() + kMailLifeNs;
    for (const size_t index : awaited) {
      board.memory()->seats[index].mail.write(mail);
      ring(board.memory()->seats[index].bell);
    }
    pause_briefly();
    std::erase_if(awaited, [&](size_t index) {
      const std::optional<Answer> answer = board.memory()->seats[index].answer.read();
      if (!answer || answer->number != mail.number) return !board.is_taken(index);
      found = found || answer->status == KEEL_OK;
      return true;
    });
  } while (!awaited.empty() && !deadline.passed());

  for (const size_t index : awaited) board.memory()->seats[index].mail.write({});
  if (!awaited.empty()) return false;
  if (!found && queue == 0) fail(KEEL_NOT_FOUND, "pid: process {} has left the domain '{}'", pid, board.domain());
  if (!found) fail(KEEL_NOT_FOUND, "queue_id: process {} has no queue {}", pid, queue);
  return true;
}

}  // namespace keel
