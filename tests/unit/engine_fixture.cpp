#include "tests/unit/engine_fixture.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/picker.h"
#include "engine/core/scheduler.h"
#include "engine/platform/fiber.h"
#include "engine/platform/glibc_checks.h"
#include "engine/platform/zydis.h"

namespace reweave::engine {
namespace {

using Body = std::function<void(Task&)>;

class RootLast final : public Picker {
 public:
  Task& pick(const Candidates& from, Task* /*current*/) override {
    return **std::ranges::min_element(
        from.ready, {}, [](const Task* task) { return std::pair(task->id == TaskId::root, task->id); });
  }
  std::uint32_t choose(Task& /*task*/, ChoiceKind /*kind*/, std::uint32_t /*alternatives*/) override {
    return 0;
  }
};

bool map_at(std::uintptr_t address, std::size_t bytes) {
  return mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED;
}

/// Returns what is wrong, or null.
const char* start_engine() {
  if (!map_at(kArenaAddress, kArenaBytes) || !map_at(kLaneAddress, sizeof(Lane))) return "cannot map memory";
  start_arena(std::abort);
  make_run_state();
  worker.on_run_end = [] {};
  bind_zydis();
  return check_glibc_layouts(worker.glibc) || start_fibers() ? "this platform is not supported" : nullptr;
}

void run_body(Task& task) { (*std::unique_ptr<Body>(static_cast<Body*>(task.argument)))(task); }

}  // namespace

void EngineTest::SetUp() {
  static const char* const kProblem = start_engine();
  ASSERT_STREQ(kProblem, nullptr);
  worker.observer = nullptr;
  lane().order.settings = {.clock = Clock::strict};
  lane().order.detailed = false;
  begin_run();
}

void EngineTest::run(Body body) {
  run_as_root(make_for_run<RootLast>(), run_body, new Body([&](Task& root) {
                body(root);
                let_others_run(root);
              }));
}

Task& EngineTest::spawn(Task& parent, Body body) {
  Task& child = create_task(&parent, run_body, nullptr);
  child.argument = new Body(std::move(body));
  return child;
}

void EngineTest::let_others_run(Task& root) { await_settle(root, nullptr); }

}  // namespace reweave::engine
