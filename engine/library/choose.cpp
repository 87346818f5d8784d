#include "reweave/choose.h"

#include "engine/core/scheduler.h"

std::uint32_t reweave_choose(std::uint32_t alternatives) {
  namespace engine = reweave::engine;
  engine::Task* task = engine::current_task();
  if (task == nullptr || alternatives <= 1) return 0;
  engine::perform(*task, {reweave::Op::choose, nullptr, REWEAVE_CALLER});
  return engine::choose(*task, reweave::ChoiceKind::custom, alternatives);
}
