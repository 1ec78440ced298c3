// The table of keel profile. It is gathered as JSON, and the text is written from that, so the two cannot disagree.
#include <fmt/format.h>
#include <unistd.h>

#include "cores.h"
#include "json.h"
#include "machine_limits.h"
#include "output.h"
#include "profile.h"

namespace keel::tool {
namespace {

// Shorter than the benchmarks' measurement, as somebody is waiting for it.
Json measure_limits() {
  constexpr size_t kUnit = size_t{2} << 20;
  constexpr long kSteps = 3'000'000;
  const size_t threads = host_threads();
  const size_t cache = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L);
  const size_t units = std::max(std::clamp<size_t>(2 * cache / kUnit, 128, 512), threads);
  const int passes = 1 + static_cast<int>(threads / 8);  // Starting many threads takes as long as one pass.
  return {{"threads", threads},
          {"flops_per_second", peak_flops(threads, kSteps * passes, std::max(10 / passes, 2))},
          {"bytes_per_second", read_bandwidth(threads, units * kUnit, passes, 2)}};
}

// The roofline: work takes at least the longer of its arithmetic and its memory traffic.
void add_rates(Json& row, const Json& limits) {
  const double seconds = row.at("total_ns").get<double>() / 1e9;
  const double flops = row.at("flops"), bytes = row.at("bytes");
  row["flops_per_second"] = flops > 0 && seconds > 0 ? Json(flops / seconds) : Json();
  row["bytes_per_second"] = bytes > 0 && seconds > 0 ? Json(bytes / seconds) : Json();
  row["limit_share"] = nullptr;
  row["bound"] = nullptr;
  if (limits.is_null() || row.at("device") != "host" || seconds <= 0 || flops + bytes <= 0) return;
  const double computing = flops / limits.at("flops_per_second").get<double>();
  const double moving = bytes / limits.at("bytes_per_second").get<double>();
  row["limit_share"] = std::max(computing, moving) / seconds;
  row["bound"] = computing > moving ? "compute" : "memory";
}

std::vector<std::string> notes_on(const Json& report) {
  std::vector<std::string> notes;
  const Json& rows = report.at("operators");
  const auto any_row = [&](const auto& matches) { return std::any_of(rows.begin(), rows.end(), matches); };
  const auto any_over = [&](const char* bound) {
    return any_row([&](const Json& row) { return row.at("bound") == bound && row.at("limit_share") > 1; });
  };
  if (report.at("processes") == 0) {
    notes.emplace_back("No process used Keel, or none that did had KEEL_TRACE and could write in its folder.");
  } else if (rows.empty()) {
    notes.emplace_back("No operator was recorded.");
  }
  if (any_over("memory")) notes.emplace_back("Over 100% of memory: the data came from a cache.");
  if (any_over("compute"))
    notes.emplace_back("Over 100% of compute: the limit is for f32, and 8-bit products beat it.");
  if (any_row([](const Json& row) { return row.at("device") != "host"; })) {
    notes.emplace_back("Only the host has measured limits.");
  }
  if (report.at("dropped") != 0) {
    notes.push_back(fmt::format("{} events were dropped, and the table and the trace lack them: {}. See --capacity.",
                                report.at("dropped").dump(), report.at("trouble").get<std::string>()));
  }
  return notes;
}

Json gather(keel_trace* trace) {
  Json report = ask(keel_trace_facts, trace);
  report.erase("recording");

  Json limits;
  std::string unmeasured;
  try {
    if (report.at("operators").contains("host")) limits = measure_limits();
  } catch (const std::exception& error) {
    unmeasured = fmt::format("The host's limits could not be measured: {}.", error.what());
  }

  std::vector<Json> rows;
  for (const auto& [device, operators] : report.at("operators").items()) {
    for (const auto& [name, totals] : operators.items()) {
      rows.push_back({{"name", name}, {"device", device}});
      rows.back().update(totals);
      add_rates(rows.back(), limits);
    }
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Json& row) { return row.at("total_ns").get<int64_t>(); });
  report["operators"] = rows;
  report["limits"] = limits;
  report["notes"] = notes_on(report);
  if (!unmeasured.empty()) report["notes"].push_back(unmeasured);
  return report;
}

std::string billions(const Json& rate) {
  if (rate.is_null()) return "-";
  const double value = rate.get<double>() / 1e9;
  return fmt::format("{:.{}f}", value, value < 1 ? 3 : 1);
}

std::string rows_text(const Json& rows) {
  const auto text_of = [](const Json& row, const char* key) { return printable(row.at(key).get<std::string>()); };
  size_t name_width = std::string_view("OPERATOR").size(), device_width = std::string_view("DEVICE").size();
  double all_ns = 0;
  for (const Json& row : rows) {
    name_width = std::max(name_width, text_of(row, "name").size());
    device_width = std::max(device_width, text_of(row, "device").size());
    all_ns += row.at("total_ns").get<double>();
  }
  const auto line = [&](const std::string& name, const std::string& device, const auto&... cells) {
    return fmt::format("{:{}}  {:{}} {:>8} {:>10} {:>6} {:>10} {:>8} {:>7}  {}\n", name, name_width, device,
                       device_width, cells...);
  };
  std::string text = line("OPERATOR", "DEVICE", "COUNT", "TOTAL ms", "TIME", "EACH us", "GFLOP/s", "GB/s", "OF LIMIT");
  for (const Json& row : rows) {
    const double ns = row.at("total_ns"), count = row.at("count");
    const Json& share = row.at("limit_share");
    text +=
        line(text_of(row, "name"), text_of(row, "device"), row.at("count").dump(), fmt::format("{:.3f}", ns / 1e6),
             fmt::format("{:.1f}%", 100 * ns / std::max(all_ns, 1.0)),
             count > 0 ? fmt::format("{:.1f}", ns / count / 1e3) : "-", billions(row.at("flops_per_second")),
             billions(row.at("bytes_per_second")),
             share.is_null() ? "   -" : fmt::format("{:3.0f}% {}", 100 * share.get<double>(), text_of(row, "bound")));
  }
  return text;
}

std::string counted(const Json& count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count.dump(), count == 1 ? one : many);
}

std::string profile_text(const Json& report) {
  std::string text;
  if (!report.at("operators").empty()) {
    text = fmt::format("{}\n{} from {}.\n", rows_text(report.at("operators")),
                       counted(report.at("events"), "event", "events"),
                       counted(report.at("processes"), "process", "processes"));
  }
  if (const Json& limits = report.at("limits"); !limits.is_null()) {
    text += fmt::format("The host's limits on {}: {} GFLOP/s in f32, and {} GB/s from memory.\n",
                        counted(limits.at("threads"), "thread", "threads"), billions(limits.at("flops_per_second")),
                        billions(limits.at("bytes_per_second")));
  }
  for (const Json& note : report.at("notes")) text += printable(note.get<std::string>()) + '\n';
  return text;
}

}  // namespace

std::string profile_table(keel_trace* trace, bool json) {
  const Json report = gather(trace);
  return json ? report.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n' : profile_text(report);
}

}  // namespace keel::tool
