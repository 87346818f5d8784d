// Stands in for a directed schedule until the first spawn, so that many schedules can start from one
// snapshot.
//
// There is one task until then, and so nothing to decide but departures. It makes none, and notes what it was
// asked. The schedule's picker is then asked the same, which leaves it as if it had been there all along.
#pragma once

#include <algorithm>

#include "engine/core/picker.h"

namespace reweave::engine {

class SetupLog final : public PickerWrapper {
 public:
  /// `on_early_end` is called if the run ends under this picker.
  SetupLog(Picker& inner, void (*on_early_end)()) : PickerWrapper(inner), on_early_end_(on_early_end) {}

  Task& pick(const Candidates& from, Task* current) override {
    Task& task = inner_.pick(from, current);
    questions_.push({task.pending, task.transitions, task.yielding, current != nullptr});
    return task;
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind kind, std::uint32_t alternatives) override {
    questions_.push({.kind = kind, .alternatives = alternatives});
    return 0;
  }

  void on_end() override { on_early_end_(); }

  /// Returns false if `picker` makes another choice.
  bool repeat_for(Picker& picker, const Candidates& from, Task& root) const {
    const Question present{root.pending, root.transitions, root.yielding};
    const bool agrees = std::ranges::all_of(questions_, [&](const Question& question) {
      if (question.alternatives != 0) return picker.choose(root, question.kind, question.alternatives) == 0;
      pose(question, root);
      picker.pick(from, question.is_current ? &root : nullptr);
      return true;
    });
    pose(present, root);
    return agrees;
  }

 private:
  struct Question {
    Operation pending;
    std::uint8_t transitions = 0;
    bool yielding = false;
    bool is_current = false;
    ChoiceKind kind{};
    std::uint32_t alternatives = 0;  ///< 0 for a pick.
  };

  static void pose(const Question& question, Task& root) {
    root.pending = question.pending;
    root.transitions = question.transitions;
    root.yielding = question.yielding;
  }

  void (*on_early_end_)();
  Vector<Question> questions_;
};

}  // namespace reweave::engine
