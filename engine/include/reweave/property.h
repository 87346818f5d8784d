// Properties: each run gets a generated input as well as a schedule, and a failure is shrunk in both. It
// needs RapidCheck, which the program links itself. docs/properties.md is the guide.
#pragma once

#include <rapidcheck.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "reweave/linearizable.h"
#include "reweave/reweave.h"

namespace reweave {
namespace detail {

/// A RapidCheck generator, as the C interface wants it.
template <class T>
class GeneratedInput {
 public:
  explicit GeneratedInput(rc::Gen<T> generator) : generator_(std::move(generator)) {}

  /// Makes this run's input. Returns false if there is none.
  bool draw() {
    const reweave_generator generator{this, start, descend, make, show};
    return reweave_input_draw(&generator);
  }

  /// The value is destroyed in the run that it was made for.
  T take() { return std::move(*std::exchange(value_, rc::Nothing)); }

 private:
  static void start(void* self, std::uint64_t seed, int size) noexcept {
    auto& input = *static_cast<GeneratedInput*>(self);
    input.node_ = input.generator_(rc::Random(seed), size);
  }

  static bool descend(void* self, std::uint32_t index) noexcept {
    auto& input = *static_cast<GeneratedInput*>(self);
    rc::Maybe<rc::Shrinkable<T>> child = rc::seq::at(input.node_->shrinks(), index);
    if (child) input.node_ = std::move(*child);
    return static_cast<bool>(child);
  }

  static reweave_string make(void* self) noexcept {
    auto& input = *static_cast<GeneratedInput*>(self);
    try {
      input.value_.init(input.node_->value());
      input.text_.clear();
    } catch (const std::exception& error) {
      input.text_ = std::string("it threw: ") + error.what();
    } catch (...) {
      input.text_ = "it discarded the value";
    }
    return to_c(input.text_);
  }

  static reweave_string show(void* self) noexcept {
    auto& input = *static_cast<GeneratedInput*>(self);
    std::ostringstream text;
    rc::show(*input.value_, text);
    input.text_ = text.str();
    return to_c(input.text_);
  }

  rc::Gen<T> generator_;
  rc::Maybe<rc::Shrinkable<T>> node_;
  rc::Maybe<T> value_;
  std::string text_;  ///< What `make` or `show` last returned.
};

/// The shrinks of `list`, in order: the empty list; the list without each half, each quarter and so on; and
/// the list with one element shrunk.
template <class T>
rc::Seq<std::vector<rc::Shrinkable<T>>> shrink_by_halves(const std::vector<rc::Shrinkable<T>>& list) {
  using Cut = std::pair<std::ptrdiff_t, std::ptrdiff_t>;
  const std::ptrdiff_t size = std::ssize(list);
  std::vector<Cut> cuts;
  for (std::ptrdiff_t width = size; width > 0; width /= 2) {
    for (std::ptrdiff_t begin = 0; begin < size; begin += width)
      cuts.emplace_back(begin, std::min(begin + width, size));
  }
  const auto without = [list](const Cut& cut) {
    std::vector<rc::Shrinkable<T>> rest = list;
    rest.erase(rest.begin() + cut.first, rest.begin() + cut.second);
    return rest;
  };
  return rc::seq::concat(
      rc::seq::map(rc::seq::fromContainer(std::move(cuts)), without),
      rc::shrink::eachElement(list, [](const rc::Shrinkable<T>& element) { return element.shrinks(); }));
}

}  // namespace detail

/// Lists of up to `longest` elements. Unlike rc::gen::container, whose candidates are quadratic in number, it
/// shrinks by halves; that matters here, where each candidate costs a search.
template <class T>
rc::Gen<std::vector<T>> list_of(std::size_t longest, rc::Gen<T> element) {
  return [longest, element = std::move(element)](const rc::Random& random, int size) {
    rc::Random source = random;
    const auto scale = static_cast<std::size_t>(std::min(size, rc::kNominalSize));
    const std::size_t most = (longest * scale + rc::kNominalSize - 1) / rc::kNominalSize;
    std::vector<rc::Shrinkable<T>> list;
    for (std::size_t left = source.split().next() % (most + 1); left > 0; --left) {
      list.push_back(element(source.split(), size));
    }
    return rc::shrinkable::map(rc::shrinkable::shrinkRecur(std::move(list), &detail::shrink_by_halves<T>),
                               [](const std::vector<rc::Shrinkable<T>>& nodes) {
                                 std::vector<T> values;
                                 values.reserve(nodes.size());
                                 for (const rc::Shrinkable<T>& node : nodes) values.push_back(node.value());
                                 return values;
                               });
  };
}

/// Up to `operations` in all, dealt out to at most `tasks` lists, none of them empty. Shrinking drops and
/// simplifies operations, and gathers them into fewer lists.
template <class T>
rc::Gen<std::vector<std::vector<T>>> lists_for_tasks(std::size_t tasks, std::size_t operations,
                                                     rc::Gen<T> operation) {
  if (tasks == 0) throw UsageError("lists_for_tasks needs at least one task");
  auto dealt = rc::gen::pair(rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, tasks)),
                             std::move(operation));
  return rc::gen::map(list_of(operations, std::move(dealt)),
                      [tasks](std::vector<std::pair<std::size_t, T>> all) {
                        std::vector<std::vector<T>> lists(tasks);
                        for (auto& [task, value] : all) lists[task].push_back(std::move(value));
                        std::erase_if(lists, [](const std::vector<T>& list) { return list.empty(); });
                        return lists;
                      });
}

/// Like explore, but each run calls `body` with a new value from `generator`. Result::input shows the
/// smallest that failed. Only the root task may use RC_ASSERT and RC_PRE, and no task may use a generator.
template <class T, class Body>
[[nodiscard]] Result explore_property(const rc::Gen<T>& generator,
                                      Body&& body,  // NOLINT(*-missing-std-forward)
                                      const Options& options = {}, const Location& where = Location::here()) {
  detail::GeneratedInput<T> source(generator);
  const auto run = [&] {
    if (!source.draw()) return;
    T input = source.take();
    try {
      detail::call_fresh_copy(body, input);
      reweave_input_report(true);
    } catch (const rc::detail::CaseResult& outcome) {
      if (outcome.type == rc::detail::CaseResult::Type::Failure) detail::fail_run(outcome.description);
      reweave_input_report(outcome.type != rc::detail::CaseResult::Type::Discard);
    }
  };
  return detail::explore({run, true}, options, where);
}

}  // namespace reweave
