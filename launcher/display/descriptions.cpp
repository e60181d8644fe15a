#include "launcher/display/descriptions.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/record/summary.hpp"

namespace drover::launcher {
namespace {

using Colour = Terminal::Colour;

std::string labelled(std::string_view label, std::string_view text) {
  std::string block;
  for (const std::string_view line : lines(text)) {
    block += strf("  {:<10}{}\n", block.empty() ? label : "", printable(line));
  }
  return block;
}

std::string figures(const Status& status) {
  if (!status.ended || !status.ended->trained)
    return describe_logged(headline_metrics(status), ", ");
  if (const auto& logged = status.ended->trained->logged) return describe_logged(*logged, ", ");
  const catalog::Score& best = status.ended->trained->best;
  std::vector<std::string> clauses;
  const auto add = [&](std::string_view split, double score, const catalog::Metrics& all) {
    clauses.push_back(strf("{} {} {}{}", split, best.metric, format_metric(score, 4),
                           describe_directions(catalog::by_direction(best.metric, all), 4)));
  };
  if (best.valid) add("valid", *best.valid, best.all_valid);
  if (best.test) add("test", *best.test, best.all_test);
  if (best.epoch == 0) return join(clauses, ", ");
  if (clauses.empty()) clauses.push_back("train " + format_metric(best.train, 4));
  return strf("{} (epoch {})", join(clauses, ", "), best.epoch);
}

/// How to resume a job that did not finish, if that is worthwhile.
std::string resumption(const Status& status) {
  const auto step = status.saved_step();
  const bool unrecorded = status.first_step_at && (!status.ended || status.no_host_cleared());
  if (!step && !unrecorded) return "";
  std::string arguments = shell_quote(status.created.file);
  for (const std::string& setting : status.created.overrides)
    arguments += " --set " + shell_quote(setting);
  return labelled("resume",
                  strf("drover launch {} --resume {}  (from {})", arguments, status.created.job,
                       unrecorded ? "the last checkpoint that the hosts have written"
                                  : strf("step {}", step.value_or(0))));
}

/// Where the job's files are, and how to get those that have not arrived.
std::string whereabouts(const Status& status) {
  const Created& job = status.created;
  if (status.awaits_fetch())
    return labelled("results",
                    strf("on {}; `drover fetch {}` brings them", job.coordinator, job.job));
  std::string text;
  if (status.ended && status.ended->trained) {
    text = labelled("results", status.ended->trained->output);
  } else if (status.outputs.files > 0) {
    text = labelled("results", job.results);
  }
  if (!status.may_have_outputs()) return text;
  return text +
         labelled("outputs",
                  strf("some hosts may have files in DROVER_OUTPUT; `drover fetch {}` brings them",
                       job.job));
}

std::string attempt_table(const Status& status) {
  Table table({"ATTEMPT", "BEGAN AT", "FROM STEP", "VERDICT"});
  for (size_t index = 0; index < status.attempts.size(); ++index) {
    const auto& [started_at, opened, first_step_at, resumed_step, verdict] = status.attempts[index];
    table.add({std::to_string(index + 1), format_duration(Duration(started_at - status.created_at)),
               resumed_step ? std::to_string(*resumed_step) : "-",
               verdict ? strf("{}: {}", verdict->cause_name(), verdict->summary) : "-"});
  }
  return table.text();
}

}  // namespace

std::string host_list(const std::vector<HostSpec>& hosts) {
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(), &HostSpec::name);
  return brief_hosts(names);
}

std::string reason(const Status& status) {
  if (status.ended) {
    const auto& verdict = status.ended->verdict;
    return verdict ? strf("{}: {}", verdict->cause_name(), verdict->summary) : figures(status);
  }
  if (status.launcher_lost) return "its launcher died";
  if (status.attempts.back().opened) return status.live.progress;
  if (status.created.hosts.empty()) return "being handed to " + status.created.coordinator;
  if (status.pids.empty()) return "checking the hosts";
  const auto arrived = std::ranges::count_if(status.processes(), [](const ProcessStatus& process) {
    return process.live.arrived && process.listed.role != protocol::Role::server &&
           process.listed.role != protocol::Role::after;
  });
  return strf("{} of {} arrived", arrived, counted(status.planned.clients, "client"));
}

std::string describe_verdict(const Verdict& verdict, const std::string& job) {
  std::string text = labelled("evidence", join(verdict.evidence, "\n"));
  if (!job.empty()) text += labelled("then", verdict.aftermath);
  text += labelled("try", verdict.advice);
  if (verdict.process) text += labelled("log", strf("drover logs {} {}", job, *verdict.process));
  return text;
}

std::string describe_ending(const Status& status, const Terminal& terminal) {
  const std::string job = printable(status.created.job);
  const std::string time = format_duration(status.seconds());
  if (!status.ended) {
    const std::string doubtful = host_list(status.uncleared_hosts());
    return strf("job {} was {} after {}: its launcher (pid {} on {}) died\n", job,
                terminal.paint(Colour::red, "lost"), time, status.created.pid,
                printable(status.created.machine)) +
           labelled("then", doubtful.empty() ? "nothing is left running"
                                             : strf("the supervisors stop their processes by "
                                                    "themselves; `drover kill {}` makes sure",
                                                    job)) +
           whereabouts(status) + resumption(status);
  }
  const Ended& ended = *status.ended;
  if (const auto& verdict = ended.verdict) {
    return strf("job {} {} after {}: {}\n{}", job, terminal.paint(Colour::red, "failed"), time,
                printable(verdict->summary), describe_verdict(*verdict, job)) +
           whereabouts(status) + resumption(status);
  }
  if (ended.state == JobState::killed) {
    return strf("job {} was {} after {}; {}\n", job, terminal.paint(Colour::yellow, "killed"), time,
                printable(ended.leftovers)) +
           whereabouts(status) + resumption(status);
  }
  const std::string result = figures(status);
  return strf("job {} {} in {}{}\n", job, terminal.paint(Colour::green, "succeeded"), time,
              result.empty() ? "" : ": " + result) +
         whereabouts(status) +
         labelled("then", status.uncleared_hosts().empty() ? "" : ended.leftovers);
}

std::string describe_outage(const Status& status) {
  if (!status.contact || !status.is_stale()) return "";
  const Duration age(std::max<WallTime>(wall_time() - status.contact->time, 0));
  return strf("the coordinator {} cannot be reached ({}); this is the last known state{}\n",
              printable(status.created.coordinator), printable(status.contact->failure),
              status.contact->time == 0 ? "" : strf(", of {} ago", format_duration(age)));
}

std::string describe_failed_attempt(int attempt, const Verdict& verdict) {
  return strf("drover: attempt {} failed: {}\n{}", attempt, printable(verdict.summary),
              labelled("evidence", join(verdict.evidence, "\n")));
}

std::string describe_job(const Status& status, const Terminal& terminal, Rows rows) {
  std::string text = describe_outage(status);
  if (!status.over()) {
    const std::string at = reason(status);
    text += strf("job {} is {}, {} in{}\n", printable(status.created.job), name(status.state()),
                 format_duration(status.seconds()), at.empty() ? "" : ": " + printable(at));
    if (const Duration age(wall_time() - std::max(status.live.time, status.last_at));
        age > 5s && !status.contact) {
      text += strf("its launcher has written nothing for {}\n", format_duration(age));
    }
    text += "\n" + host_table(status, rows) + "\n";
  }
  text += process_table(status, rows);
  if (status.attempts.size() > 1) text += "\n" + attempt_table(status);
  if (const auto& last = status.checkpoint; last && !status.over()) {
    text += strf("\nthe last checkpoint is of step {}\n", last->step);
  }
  const size_t shown = std::min<size_t>(status.warnings.size(), 5);
  if (shown > 0) text += '\n';
  for (const std::string& warning : std::span(status.warnings).last(shown)) {
    text += describe_notice("warning", warning);
  }
  return status.over() ? text + "\n" + describe_ending(status, terminal) : text;
}

std::string describe_jobs(std::span<const Status> jobs) {
  Table table({"JOB", "STATE", "AGE", "TIME", "HOSTS", "DETAIL"});
  for (const Status& job : jobs) {
    table.add({job.created.job, std::string(name(job.state())),
               format_duration(Duration(std::max<WallTime>(wall_time() - job.created_at, 0))),
               format_duration(job.seconds()), host_list(job.created.hosts),
               job.is_stale() && !job.over()
                   ? strf("last known, since {} cannot be reached", job.created.coordinator)
                   : reason(job)});
  }
  return table.text();
}

std::string describe_comparison(std::span<const Status> jobs) {
  const auto rows = comparison_rows(jobs);
  Table table(rows[0]);
  for (const Table::Row& row : std::span(rows).subspan(1)) table.add(row);
  return table.text();
}

std::string describe_notice(std::string_view kind, std::string_view text) {
  std::string block;
  for (const std::string_view line : lines(text)) {
    block +=
        block.empty() ? strf("{}: {}\n", kind, printable(line)) : strf("  {}\n", printable(line));
  }
  return block;
}

}  // namespace drover::launcher
