// Checks concurrent operations against a sequential model.
//
// The search is Wing and Gong's ("Testing and verifying concurrent objects", 1993), with Lowe's cache of
// states ("Testing for linearizability", 2017) if the model has an operator==.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "reweave/task.h"

namespace reweave {
namespace detail {

/// A step that returns a larger number than all before it in the run. It orders no memory access.
REWEAVE_INLINE std::uint64_t next_timestamp() {
  std::uint64_t timestamp = 0;
  throw_if(reweave_next_timestamp(&timestamp));
  return timestamp;
}

template <class Value>
struct Observed {
  std::uint64_t called;
  Value value;
  std::uint64_t returned;
};

template <class Value>
using History = std::vector<std::vector<Observed<Value>>>;

template <class Value>
bool may_go_next(const History<Value>& history, const std::vector<std::size_t>& done, std::size_t task) {
  if (done[task] == history[task].size()) return false;
  for (std::size_t other = 0; other < history.size(); ++other) {
    if (done[other] < history[other].size() &&
        history[other][done[other]].returned < history[task][done[task]].called) {
      return false;
    }
  }
  return true;
}

template <class Operation, class Value, class Model, class Apply>
bool has_sequential_order(const std::vector<std::vector<Operation>>& lists, const History<Value>& history,
                          Model first, Apply& apply) {
  using Done = std::vector<std::size_t>;
  Done all;
  for (const auto& list : lists) all.push_back(list.size());
  std::map<Done, std::vector<Model>> seen;
  std::vector<std::pair<Done, Model>> open;
  open.emplace_back(Done(lists.size()), std::move(first));
  while (!open.empty()) {
    const std::pair<Done, Model> state = std::move(open.back());
    open.pop_back();
    if (state.first == all) return true;
    for (std::size_t task = 0; task < lists.size(); ++task) {
      if (!may_go_next(history, state.first, task)) continue;
      auto [done, model] = state;
      const std::size_t index = done[task]++;
      if (!(apply(model, lists[task][index]) == history[task][index].value)) continue;
      if constexpr (std::equality_comparable<Model>) {
        std::vector<Model>& known = seen[done];
        if (std::find(known.begin(), known.end(), model) != known.end()) continue;
        known.push_back(model);
      }
      open.emplace_back(std::move(done), std::move(model));
    }
  }
  return false;
}

template <class Value>
void print_if_possible(std::ostream& out, const char* before, const Value& value) {
  if constexpr (requires { out << value; }) {
    out << before << value;
  } else if constexpr (requires { value.has_value() && (out << *value); }) {
    value.has_value() ? out << before << *value : out << before << "nothing";
  }
}

template <class Operation, class Value>
std::string describe_history(const std::vector<std::vector<Operation>>& lists,
                             const History<Value>& history) {
  std::ostringstream text;
  text << std::boolalpha << "no sequential order of the operations gives these results";
  for (std::size_t task = 0; task < history.size(); ++task) {
    for (std::size_t index = 0; index < history[task].size(); ++index) {
      const Observed<Value>& call = history[task][index];
      text << "\nlist " << task + 1 << ", from moment " << call.called << " to " << call.returned
           << ": operation " << index + 1;
      print_if_possible(text, ", ", lists[task][index]);
      print_if_possible(text, ", gave ", call.value);
    }
  }
  return text.str();
}

}  // namespace detail

/// Runs each list in a task of its own, through `perform(operation)`. Fails unless some sequential order of
/// all the operations gets the same results from `apply(model, operation)`, where an operation that had
/// returned before another was called must come first. The model is copied freely. Only for a bubble.
template <class Operation, class Perform, class Model, class Apply>
REWEAVE_INLINE void check_linearizable(const std::vector<std::vector<Operation>>& lists, Perform perform,
                                       Model model, Apply apply, const Location& where = Location::here()) {
  using Value = std::decay_t<std::invoke_result_t<Perform&, const Operation&>>;
  if (!in_bubble()) detail::next_timestamp();  // Throws UsageError here, rather than in a spawned thread.
  detail::History<Value> history(lists.size());
  WaitGroup group(where);
  for (std::size_t task = 0; task < lists.size(); ++task) {
    group.spawn([&, task] {
      for (const Operation& operation : lists[task]) {
        history[task].push_back({detail::next_timestamp(), perform(operation), detail::next_timestamp()});
      }
    });
  }
  group.wait();
  if (!detail::has_sequential_order(lists, history, std::move(model), apply)) {
    fail(detail::describe_history(lists, history), where);
  }
}

}  // namespace reweave
