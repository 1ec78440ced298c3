// keel top. Two snapshots of a domain give the part of the time between them that each queue ran and waited.
#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "json.h"
#include "scheduling.h"
#include "terminal.h"

namespace keel::tool {
namespace {

constexpr int64_t kAnswerTimeoutNs = 1'000'000'000;

Json values_of(const Json& object) {
  Json list = Json::array();
  for (const Json& value : object) list.push_back(value);
  return list;
}

Json snapshot(const std::string& domain) {
  Json report = ask(keel_domain_facts, domain.c_str());
  report["members"] = values_of(report.at("members"));
  for (Json& member : report["members"]) {
    for (const char* flag : {"responding", "suspended"}) member[flag] = member.at(flag) != 0;
    member["queues"] = values_of(member.at("queues"));
  }
  return report;
}

template <class Match>
const Json* find(const Json& list, const Match& matches) {
  const auto found = std::find_if(list.begin(), list.end(), matches);
  return found == list.end() ? nullptr : &*found;
}

// A share is null where there is nothing to compare with.
Json with_shares(Json now, const Json& before) {
  for (Json& member : now["members"]) {
    const Json* const earlier = find(before.at("members"), [&](const Json& other) {
      return other.at("pid") == member.at("pid") && other.at("device") == member.at("device");
    });
    const double elapsed = earlier ? member.at("time_ns").get<double>() - earlier->at("time_ns").get<double>() : 0;
    const auto share = [&](const Json& item, const Json* was, const char* key) {
      if (elapsed <= 0) return Json();
      return Json(
          std::clamp((item.at(key).get<double>() - (was ? was->at(key).get<double>() : 0)) / elapsed, 0.0, 1.0));
    };
    member["device_share"] = share(member, earlier, "device_ns");
    for (Json& queue : member["queues"]) {
      const auto is_same = [&](const Json& other) { return other.at("id") == queue.at("id"); };
      const Json* const was = earlier ? find(earlier->at("queues"), is_same) : nullptr;
      queue["device_share"] = share(queue, was, "device_ns");
      queue["waiting_share"] = share(queue, was, "waiting_ns");
    }
  }
  return now;
}

struct Line {
  std::string text;
  Target target;  // None for a remark.
  int64_t priority = 0;
  bool suspended = false;
};

template <class... Cells>
std::string columns(const Cells&... cells) {
  return fmt::format("{:<13} {:<8} {:<10} {:>5} {:>6} {:>9} {:>6} {:>7} {:>9} {:>7}  {}", cells...);
}

std::string percent(const Json& share) {
  return share.is_null() ? "-" : fmt::format("{:.0f}%", 100 * share.get<double>());
}

std::string duration(double ns) {
  return ns < 1e9 ? fmt::format("{:.3g} ms", ns / 1e6) : fmt::format("{:.1f} s", ns / 1e9);
}

// `item` is the member, or one of its queues.
Line line_of(const Json& member, const Json& item) {
  const bool is_queue = &item != &member;
  const Target target{member.at("pid"), is_queue ? item.at("id").get<int64_t>() : 0};
  std::string state = is_queue ? item.at("state") : item.at("suspended") ? "suspended" : "";
  const bool suspended = state == "suspended";
  if (!member.at("responding")) state = "stopped";
  const double deadline_ns = item.at("deadline_ns");
  const std::string name = printable(item.at(is_queue ? "name" : "command").get<std::string>());
  return {columns(is_queue ? fmt::format("{}:{}", target.pid, target.queue) : fmt::to_string(target.pid),
                  is_queue ? "" : printable(member.at("device").get<std::string>()), state,
                  item.at("priority").get<int64_t>(), item.at("share").get<double>(),
                  deadline_ns > 0 ? duration(deadline_ns) : "-", percent(item.at("device_share")),
                  is_queue ? percent(item.at("waiting_share")) : "", is_queue ? duration(item.at("waiting_ns")) : "",
                  is_queue ? item.at("pending").dump() : "", is_queue ? "  " + name : name),
          target, item.at("priority"), suspended};
}

std::vector<Line> lines_of(const Json& report) {
  std::vector<Line> lines;
  for (const Json& member : report.at("members")) {
    lines.push_back(line_of(member, member));
    for (const Json& queue : member.at("queues")) lines.push_back(line_of(member, queue));
    const int64_t hidden = member.at("queue_count").get<int64_t>() - std::ssize(member.at("queues"));
    if (hidden > 0) lines.push_back({fmt::format("  and {} more queues", hidden), {}});
  }
  if (lines.empty()) lines.push_back({"Nothing is in this domain. Start a program with: keel run -- PROGRAM", {}});
  return lines;
}

std::vector<std::string> heading(const Json& report) {
  return {printable(fmt::format("Domain {}, policy {}, board {}", report.at("name").get<std::string>(),
                                report.at("policy").get<std::string>(), report.at("path").get<std::string>())),
          columns("PID:QUEUE", "DEVICE", "STATE", "PRIO", "SHARE", "DEADLINE", "USING", "WAITING", "WAITED", "PENDING",
                  "NAME")};
}

class Screen {
 public:
  explicit Screen(std::string domain) : domain_(std::move(domain)) {}

  void show(const Json& report) {
    heading_ = heading(report);
    const Target chosen = chosen_ < lines_.size() ? lines_[chosen_].target : Target{};
    lines_ = lines_of(report);
    const auto same = std::ranges::find(lines_, chosen, &Line::target);
    chosen_ = same != lines_.end() && chosen.pid != 0 ? same - lines_.begin() : std::min(chosen_, lines_.size() - 1);
  }

  void draw() const {
    std::string text = "\033[H";
    for (const std::string& line : heading_) text += line + "\033[K\n";
    const size_t room = std::max<size_t>(Terminal::height(), heading_.size() + 2) - heading_.size() - 1;
    for (size_t i = chosen_ / room * room; i < std::min(lines_.size(), (chosen_ / room + 1) * room); ++i) {
      text += fmt::format("{}{}\033[K\033[m\n", i == chosen_ ? "\033[7m" : "", lines_[i].text);
    }
    print(text + (trouble_.empty() ? "Up, Down: choose   +, -: priority   s: suspend or resume   q: quit" : trouble_) +
          "\033[J");
  }

  // An arrow is an escape sequence that ends in A or B.
  void press(char key) {
    trouble_.clear();
    if (key == 'A' || key == 'k') chosen_ -= chosen_ > 0 ? 1 : 0;
    if (key == 'B' || key == 'j') chosen_ += chosen_ + 1 < lines_.size() ? 1 : 0;
    Line& line = lines_[chosen_];
    Request request;
    request.domain = domain_;
    if (key == '+' || key == '=' || key == '-') request.priority = line.priority += key == '-' ? -1 : 1;
    if (key == 's') request.suspended = line.suspended = !line.suspended;
    if (!request.changes_something() || line.target.pid == 0) return;
    try {
      steer(request, line.target);
    } catch (const std::runtime_error& error) {
      trouble_ = printable(error.what());
    }
  }

 private:
  std::string domain_;
  std::vector<std::string> heading_;
  std::vector<Line> lines_;
  size_t chosen_ = 0;
  std::string trouble_;
};

}  // namespace

void steer(const Request& request, Target target) {
  std::vector<keel_attr> options;
  const auto add = [&]<class T>(const char* name, const std::optional<T>& value) {
    if (!value) return;
    keel_attr& option = options.emplace_back();
    option.name = name;
    option.kind = std::is_integral_v<T> ? KEEL_ATTR_INT : KEEL_ATTR_REAL;
    option.integer = static_cast<int64_t>(*value);
    option.real = static_cast<double>(*value);
  };
  add("priority", request.priority);
  add("floor", request.floor);
  add("share", request.share);
  add("deadline_ns", request.deadline_ns);
  add("suspended", request.suspended);
  check(keel_domain_steer(request.domain.c_str(), target.pid, target.queue, options.data(), options.size(),
                          kAnswerTimeoutNs));
}

std::string top_once(const std::string& domain, int64_t interval_ns, bool json) {
  const Json before = snapshot(domain);
  if (!before.at("members").empty()) std::this_thread::sleep_for(std::chrono::nanoseconds(interval_ns));
  const Json report = with_shares(snapshot(domain), before);
  if (json) return to_document(report);
  std::string text;
  for (const std::string& line : heading(report)) text += line + '\n';
  for (const Line& line : lines_of(report)) text += line.text + '\n';
  return text;
}

void top_live(const std::string& domain, int64_t interval_ns) {
  using Clock = std::chrono::steady_clock;
  Json before = snapshot(domain);
  Screen screen(domain);
  screen.show(with_shares(before, before));
  const Terminal terminal;
  for (auto due = Clock::now() + std::chrono::nanoseconds(interval_ns / 4);;) {
    screen.draw();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
    const std::optional<std::string> keys = Terminal::keys(static_cast<int>(std::max<int64_t>(left.count(), 0)));
    if (!keys || keys->find('q') != std::string::npos) return;
    for (const char key : *keys) screen.press(key);
    const bool is_due = Clock::now() >= due;
    Json now = snapshot(domain);
    screen.show(with_shares(now, before));
    if (!is_due) continue;
    before = std::move(now);
    due = Clock::now() + std::chrono::nanoseconds(interval_ns);
  }
}

}  // namespace keel::tool
