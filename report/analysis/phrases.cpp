#include "report/analysis/phrases.h"

#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "report/wording/words.h"

namespace reweave::report {
namespace {

/// A large one is most likely a pointer or a set of bits.
std::string value_text(std::uint64_t value) {
  const auto number = static_cast<std::int64_t>(value);
  return std::in_range<std::int32_t>(number) ? std::to_string(number) : fmt::format("{:#x}", value);
}

std::string result_text(const StepResult& result) {
  const auto number = static_cast<int>(result.value);
  switch (result.kind) {
    case ResultKind::error:
      return strerrorname_np(number) != nullptr ? strerrorname_np(number) : fmt::format("error {}", number);
    case ResultKind::bytes:
      return counted(result.value, "byte");
    case ResultKind::descriptor:
      return fmt::format("descriptor {}", number);
    case ResultKind::ready:
      return fmt::format("{} ready", number);
    case ResultKind::signal:
      return signal_name(result.value);
    case ResultKind::dropped:
      return "DROPPED";
    case ResultKind::loaded:
      return "sees " + value_text(result.value);
    case ResultKind::stored:
      return "now " + value_text(result.value);
  }
  return std::to_string(result.value);
}

std::string handler_text(const Moment& moment) {
  const std::string signal = signal_name(moment.event.value);
  if (moment.is(HandlerStage::break_call))
    return fmt::format("{} makes {} return EINTR", signal, reweave::name_of(moment.op));
  return fmt::format("{} the handler of {}", moment.is(HandlerStage::enter) ? "enters" : "leaves", signal);
}

std::string step_text(const Names& names, const Moment& moment) {
  if (moment.event.choice()) return "time out on " + names.brief_name(moment.object);
  if (moment.op == Op::sleep) return "sleep ends";
  const bool is_failure_told = moment.result && moment.result->kind != ResultKind::loaded;
  const std::string action =
      operation_text(names, moment) + (moment.failed && !is_failure_told ? " (fails)" : "");
  return moment.result ? fmt::format("{}: {}", action, result_text(*moment.result)) : action;
}

std::string wake_text(const Names& names, const Event& event) {
  switch (static_cast<Waker>(event.flags)) {
    case Waker::task:
      return "woken by " + names.name(static_cast<TaskId>(event.value));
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
    default:
      return "clock jumps to " + time;
  }
}

std::string choice_text(const Names& names, const Moment& moment, Choice choice) {
  const ChoiceTraits& traits = traits_of(choice.kind);
  if (traits.role == ChoiceRole::departure && !choice.is_departure())
    return fmt::format("no {}", traits.noun);
  return fmt::format(fmt::runtime(traits.phrase), fmt::arg("value", choice.alternative),
                     fmt::arg("number", choice.alternative + 1), fmt::arg("count", moment.event.detail),
                     fmt::arg("object", names.brief_name(moment.object)),
                     fmt::arg("time", duration_text(moment.time.time_since_epoch())));
}

}  // namespace

std::string signal_name(std::uint64_t signal) {
  const char* name = signal < NSIG ? sigabbrev_np(static_cast<int>(signal)) : nullptr;
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string operation_text(const Names& names, const Moment& moment) {
  if (moment.op == Op::new_descriptor) return std::string(reweave::name_of(moment.op));
  const std::string object = names.brief_name(moment.event.object());
  return fmt::format("{}{}{}", reweave::name_of(moment.op), object.empty() ? "" : " ", object);
}

std::string waiting_text(const Names& names, const Moment& moment) {
  const auto blocking = static_cast<Blocking>(moment.event.flags);
  if (blocking == Blocking::spinning) return "spins";
  if (blocking == Blocking::runnable) {
    return moment.op == Op::start ? "has not started" : "could go on with " + operation_text(names, moment);
  }
  const std::string object = names.name(moment.event.object());
  // Futures, latches and semaphores are all futexes below, which is not how their users know them.
  if (const std::string& call = names.backtrace(moment).call;
      names.trace().object(moment.event.object()).kind == ObjectKind::futex && call.starts_with("std::")) {
    const std::string own = names.brief_name(moment.event.object());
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
    case Op::wait_for_child:
      return fmt::format("waits for {} to end", object);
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

std::string moment_text(const Names& names, const Moment& moment) {
  const Event& event = moment.event;
  if (const std::optional<Choice> choice = event.choice(); choice && !moment.failed)
    return choice_text(names, moment, *choice);
  switch (event.kind) {
    case EventKind::step:
      return step_text(names, moment);
    case EventKind::choice:
      return "makes a choice of a kind that this reweave does not know";
    case EventKind::block:
    case EventKind::pending:
      return waiting_text(names, moment) + (event.flags == raw(Blocking::external) ? " (external)" : "");
    case EventKind::wake:
      return wake_text(names, event);
    case EventKind::clock:
      return clock_text(event);
    case EventKind::settle:
      return "the bubble settles";
    case EventKind::spawn:
      return "spawned by " + names.name(static_cast<TaskId>(event.value));
    case EventKind::handler:
      return handler_text(moment);
    case EventKind::also:
      return "also touches " + names.name(event.object());
    default:
      return "finishes";
  }
}

}  // namespace reweave::report
