#include "report/analysis/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace reweave::report {
namespace {

std::string step_text(const Cast& cast, const Moment& moment) {
  if (moment.op == Op::wake_up && moment.event.has(step_flag::kSpurious)) {
    return fmt::format("{} on {}", moment.failed ? "time out" : "SPURIOUS WAKEUP",
                       cast.brief_name(moment.event.object()));
  }
  if (moment.op == Op::sleep) return "sleep ends";
  return operation_text(cast, moment) + (moment.failed ? " (fails)" : "");
}

std::string wake_text(const Cast& cast, const Event& event) {
  switch (static_cast<Waker>(event.flags)) {
    case Waker::task:
      return "woken by " + cast.name(static_cast<TaskId>(event.value));
    case Waker::clock:
      return "woken by the clock";
    case Waker::outside:
      return "woken from outside";
    default:
      return "woken as the bubble has settled";
  }
}

std::string clock_text(const Event& event) {
  const std::string time = duration_text(event.time().time_since_epoch());
  switch (static_cast<ClockMove>(event.flags)) {
    case ClockMove::past_spin:
      return fmt::format("clock moves to {}, past spinning tasks", time);
    case ClockMove::real:
      return "clock follows real time to " + time;
    case ClockMove::late:
      return fmt::format("clock reaches {}, tasks LATE", time);
    default:
      return "clock jumps to " + time;
  }
}

std::string choice_text(const Event& event) {
  if (event.flags == raw(ChoiceKind::input)) return fmt::format("observes {} outside", event.value);
  return fmt::format("picks {} {} of {}", event.flags == raw(ChoiceKind::waiter) ? "waiter" : "ready case",
                     event.value + 1, event.detail);
}

}  // namespace

std::string duration_text(Nanoseconds duration) {
  const auto count = static_cast<double>(duration.count());
  if (count >= 1e9 || count == 0) return fmt::format("{:.10g} s", count / 1e9);
  if (count >= 1e6) return fmt::format("{:g} ms", count / 1e6);
  return count >= 1e3 ? fmt::format("{:g} us", count / 1e3) : fmt::format("{:g} ns", count);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : plural);
}

std::string capitals(std::string_view word) {
  std::string result(word);
  for (char& letter : result) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return result;
}

std::string operation_text(const Cast& cast, const Moment& moment) {
  const std::string object = cast.brief_name(moment.event.object());
  return fmt::format("{}{}{}", reweave::name_of(moment.op), object.empty() ? "" : " ", object);
}

std::string action_text(Op op, std::string_view object) {
  using Verb = std::pair<Op, std::string_view>;
  constexpr auto kVerbs = std::to_array<Verb>({
      {Op::lock, "takes"},
      {Op::try_lock, "tries to take"},
      {Op::read_lock, "shares"},
      {Op::try_read_lock, "tries to share"},
      {Op::acquire, "acquires"},
      {Op::try_acquire, "tries to acquire"},
      {Op::release, "releases"},
      {Op::wait, "waits on"},
      {Op::futex_wait, "waits on"},
      {Op::notify_one, "notifies"},
      {Op::notify_all, "notifies"},
      {Op::futex_wake, "notifies"},
      {Op::destroy, "destroys"},
      {Op::enter_once, "enters"},
      {Op::arrive, "arrives at"},
      {Op::inspect, "looks at"},
      {Op::read, "reads"},
      {Op::write, "writes to"},
      {Op::poll, "polls"},
      {Op::close, "closes"},
      {Op::send, "sends on"},
      {Op::receive, "receives from"},
      {Op::atomic_load, "reads"},
      {Op::load, "reads"},
      {Op::atomic_store, "writes"},
      {Op::store, "writes"},
      {Op::atomic_update, "updates"},
      {Op::compare_exchange, "compares and swaps"},
      {Op::free, "frees"},
  });
  const auto* verb = std::ranges::find(kVerbs, op, &Verb::first);
  return verb != kVerbs.end() ? fmt::format("{} {}", verb->second, object)
                              : fmt::format("does {} on {}", reweave::name_of(op), object);
}

std::string waiting_text(const Cast& cast, const Moment& moment) {
  const auto blocking = static_cast<Blocking>(moment.event.flags);
  if (blocking == Blocking::spinning) return "spins";
  if (blocking == Blocking::runnable) {
    return moment.op == Op::start ? "has not started" : "could go on with " + operation_text(cast, moment);
  }
  const std::string object = cast.name(moment.event.object());
  // Futures, latches and semaphores are all futexes below, which is not how their users know them.
  if (const std::string& call = cast.backtrace(moment).call;
      cast.trace().object(moment.event.object()).kind == ObjectKind::futex && call.starts_with("std::")) {
    const std::string own = cast.brief_name(moment.event.object());
    return fmt::format("waits in {}{}", call, own == object ? "" : " on " + own);
  }
  switch (moment.op) {
    case Op::join:
      return fmt::format("waits for {} to finish", object.empty() ? "a task" : object);
    case Op::lock:
    case Op::enter_once:
    case Op::acquire:
    case Op::wait_for_group:
      return "waits for " + object;
    case Op::read_lock:
      return fmt::format("waits for {}, to read", object);
    case Op::wake_up:
      return "waits on " + object;
    case Op::send:
      return "waits to send on " + (object.empty() ? "a null channel" : object);
    case Op::receive:
      return "waits to receive from " + (object.empty() ? "a null channel" : object);
    case Op::sleep:
      return "sleeps";
    case Op::settle:
      return "waits in reweave::wait(), for the bubble to settle";
    default:
      return fmt::format("waits in {}{}{}", reweave::name_of(moment.op), object.empty() ? "" : " on ",
                         object);
  }
}

std::string moment_text(const Cast& cast, const Moment& moment) {
  const Event& event = moment.event;
  switch (event.kind) {
    case EventKind::step:
      return step_text(cast, moment);
    case EventKind::choice:
      return choice_text(event);
    case EventKind::block:
    case EventKind::pending:
      return waiting_text(cast, moment) + (event.flags == raw(Blocking::external) ? " (external)" : "");
    case EventKind::wake:
      return wake_text(cast, event);
    case EventKind::clock:
      return clock_text(event);
    case EventKind::settle:
      return "the bubble settles";
    case EventKind::spawn:
      return "spawned by " + cast.name(static_cast<TaskId>(event.value));
    case EventKind::also:
      return "also touches " + cast.name(event.object());
    default:
      return "finishes";
  }
}

std::string_view name_of(Blocking blocking) {
  constexpr auto kNames = std::to_array<std::string_view>({"durable", "external", "runnable", "spinning"});
  return kNames.at(raw(blocking));
}

std::string_view name_of(EventKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"step", "choice", "block", "wake", "clock", "settle", "spawn",
                                       "finish", "fail", "also", "stack", "pending"});
  static_assert(kNames.size() == kEventKinds);
  return kNames.at(raw(kind));
}

std::string shared_names_text(const recorder::Trace& trace) {
  constexpr std::size_t kMostNames = 3;
  std::vector<std::string> names = trace.texts(NoteKind::shared_name);
  if (names.empty()) return "something outside the program";
  if (names.size() > kMostNames) {
 names.resize(kMostNames);
 names.emplace_back("others");
 }
  return fmt::format("{}", fmt::join(names, " or "));
}

}  // namespace reweave::report
