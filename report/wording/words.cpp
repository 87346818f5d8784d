#include "report/wording/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace reweave::report {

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
      {Op::open_file, "opens"},
      {Op::stat, "looks at"},
      {Op::change_file, "changes"},
      {Op::read_file, "reads"},
      {Op::write_file, "writes to"},
      {Op::seek, "seeks in"},
      {Op::close_file, "closes"},
      {Op::new_descriptor, "adds to"},
      {Op::send_rest, "sends the rest to"},
      {Op::libc_read, "reads"},
      {Op::libc_write, "changes"},
      {Op::send, "sends on"},
      {Op::receive, "receives from"},
      {Op::atomic_load, "reads"},
      {Op::load, "reads"},
      {Op::atomic_store, "writes"},
      {Op::store, "writes"},
      {Op::atomic_update, "updates"},
      {Op::compare_exchange, "compares and swaps"},
      {Op::locked_add, "adds to"},
      {Op::locked_update, "writes"},
      {Op::locked_compare, "compares and swaps"},
      {Op::after_locked, "goes on after writing"},
      {Op::polled_load, "reads"},
      {Op::free, "frees"},
  });
  const auto* verb = std::ranges::find(kVerbs, op, &Verb::first);
  return verb != kVerbs.end() ? fmt::format("{} {}", verb->second, object)
                              : fmt::format("does {} on {}", reweave::name_of(op), object);
}

std::vector<std::string_view> names_of(VariationSet variations) {
  std::vector<std::string_view> names;
  for (const VariationTraits& row : kVariationTraits) {
    if (variations.has(row.variation)) names.push_back(row.name);
  }
  return names;
}

std::string_view name_of(Blocking blocking) {
  constexpr auto kNames = std::to_array<std::string_view>({"durable", "external", "runnable", "spinning"});
  return kNames.at(raw(blocking));
}

std::string_view name_of(EventKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"step", "choice", "block", "wake", "clock", "settle", "spawn",
                                       "finish", "fail", "also", "stack", "pending", "result", "handler"});
  static_assert(kNames.size() == kEventKinds);
  return kNames.at(raw(kind));
}

}  // namespace reweave::report
