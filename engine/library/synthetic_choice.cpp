// The one place that makes ChoiceKind::synthetic. It is for reweave's own tests, so no header declares it.
#include "engine/core/scheduler.h"

/// A step that returns a number below `alternatives`: ordinarily 0, and always 0 outside a bubble.
extern "C" [[gnu::visibility("default")]] std::uint32_t reweave_synthetic_choice(std::uint32_t alternatives) {
  namespace engine = reweave::engine;
  engine::Task* task = engine::current_task();
  if (task == nullptr || alternatives == 0) return 0;
  engine::resume(*task, REWEAVE_CALLER);
  return engine::choose(*task, reweave::ChoiceKind::synthetic, alternatives);
}
