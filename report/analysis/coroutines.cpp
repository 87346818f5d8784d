#include "report/analysis/coroutines.h"

#include <algorithm>
#include <charconv>
#include <ranges>

namespace reweave::report {

std::vector<Explanation::Suspended> suspended_coroutines(const Names& names,
                                                         const std::vector<Explanation::Wait>& waits) {
  std::vector<Explanation::Suspended> all;
  for (const recorder::Note& note : names.trace().notes) {
    if (note.kind != NoteKind::coroutine) continue;
    Explanation::Suspended found{.place = names.backtraces().of(note.stack).place()};
    std::from_chars(note.text.data(), note.text.data() + note.text.size(), found.count);
    if (found.place.owner == Frame::Owner::user) all.push_back(std::move(found));
  }
  std::ranges::sort(
      all, {}, [](const Explanation::Suspended& each) { return std::tie(each.place.file, each.place.line); });
  // The frame of a coroutine that a task is running still names the co_await that it came from.
  for (const Explanation::Wait& wait : waits) {
    for (const Frame& frame : wait.backtrace.frames) {
      const auto is_before = [&frame](const Explanation::Suspended& each) {
        return each.count != 0 && each.place.function == frame.function && each.place.line <= frame.line;
      };
      if (const auto left = std::ranges::find_if(all.rbegin(), all.rend(), is_before); left != all.rend())
        --left->count;
    }
  }
  std::erase_if(all, [](const Explanation::Suspended& each) { return each.count == 0; });
  return all;
}

}  // namespace reweave::report
