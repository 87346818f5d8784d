#include "report/analysis/timeline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "report/views/timeline_files.h"
#include "tests/report/script.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace reweave::test {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using State = report::Timeline::State;

/// Two tasks hand a semaphore to and fro, and the clock jumps now and then.
recorder::Recording ping_pong(int rounds) {
  Script script;
  const ObjectId turn = script.object(ObjectKind::semaphore, "turn");
  const std::array tasks{script.spawn(TaskId::root, "ping", 5), script.spawn(TaskId::root, "pong", 6)};
  script.block(TaskId::root, Op::read, {}, 7, Blocking::external);
  for (int round = 0; round < rounds; ++round) {
    const TaskId task = tasks.at(round % 2);
    script.step(task, Op::acquire, turn, 10).step(task, Op::release, turn, 11);
    script.event({EventKind::wake, raw(Waker::task), tasks.at(1 - round % 2), 0, raw(task)});
    script.block(task, Op::acquire, turn, 10);
    if (round % 10 != 9) continue;
    script.event({.kind = EventKind::settle});
    script.event({.kind = EventKind::clock, .value = 100'000'000ULL * (round + 1)});
  }
  return script.end(Ending::external_wait);
}

/// Opens the page in Chromium, runs `probe` in it as the body of a function, and gives what that returns.
json in_browser(const recorder::Recording& recording, const std::string& probe) {
  const TemporaryFolder folder;
  write_file(folder / "page.html", report::timeline_html(recording) + R"(<script>
    const text = (id) => document.getElementById(id).textContent;
    const press = (key, shiftKey) => document.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey }));
    let answer;
    try { answer = (() => {)" + probe + R"(})(); } catch (error) { answer = { error: error.stack }; }
    document.documentElement.replaceChildren(
      [...new TextEncoder().encode(JSON.stringify(answer))].map((byte) => ` ${byte}`).join("")); </script>)");
  std::vector<std::string> command{"chromium",
                                   "--headless",
                                   "--disable-gpu",
                                   "--disable-quic",
                                   "--no-first-run",
                                   "--disable-background-networking",
                                   "--disable-component-update",
                                   "--disable-sync",
                                   "--host-resolver-rules=MAP * ~NOTFOUND",
                                   "--window-size=1200,800",
                                   "--user-data-dir=" + folder / "profile",
                                   "--dump-dom",
                                   "file://" + folder / "page.html"};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  const Result result = run_command(command, {.timeout = std::chrono::seconds(120)});
  std::istringstream bytes(result.out.substr(result.out.find("> ") + 1));
  std::string answer;
  for (int byte = 0; bytes >> byte;) answer += static_cast<char>(byte);
  EXPECT_FALSE(answer.empty()) << result;
  return json::parse(answer);
}

TEST(Timeline, HasSpansArrowsAndMarks) {
  const recorder::Recording recording = ping_pong(10);
  const report::Names names(recording.run.trace);
  const report::Timeline timeline = report::timeline_of(names);
  using ::testing::_;
  EXPECT_THAT(timeline.lanes[0],
              ElementsAre(FieldsAre(0, 3, State::running, _), FieldsAre(3, 24, State::external, _)));
  EXPECT_THAT(std::vector(timeline.lanes[1].begin(), timeline.lanes[1].begin() + 4),
              ElementsAre(FieldsAre(1, 3, State::runnable, _), FieldsAre(3, 5, State::running, _),
                          FieldsAre(5, 7, State::durable, _), FieldsAre(7, 9, State::running, _)));
  EXPECT_THAT(timeline.arrows[0], FieldsAre(StepNumber{1}, StepNumber{4}, true));
  EXPECT_THAT(timeline.arrows[2], FieldsAre(StepNumber{7}, StepNumber{8}, false));
  EXPECT_THAT(timeline.marks,
              ElementsAre(FieldsAre(23, true, _, _), FieldsAre(23, false, _, "clock jumps to 1 s")));

  const report::Timeline cut = report::timeline_of(names, 3);
  EXPECT_EQ(cut.steps.size(), 3);
  EXPECT_THAT(cut.lanes[0], ElementsAre(FieldsAre(20, 24, State::external, _)));
  EXPECT_THAT(cut.arrows, ElementsAre(FieldsAre(StepNumber{21}, StepNumber{22}, false)));
}

TEST(Timeline, PerfettoSlicesNestAndFlowsEndInThem) {
  const json events = json::parse(report::timeline_perfetto(ping_pong(10)))["traceEvents"];
  const auto count = [&](const auto& test) { return std::ranges::count_if(events, test); };
  const auto is = [](const json& event, const char* category) { return event.value("cat", "") == category; };
  const auto lies_in = [&](const json& inner, const char* category) {
    return count([&](const json& outer) {
             return is(outer, category) && outer["tid"] == inner["tid"] && outer["ts"] <= inner["ts"] &&
                    inner.value("ts", 0.0) + inner.value("dur", 0.0) <=
                        outer.value("ts", 0.0) + outer.value("dur", 0.0);
           }) == 1;
  };
  EXPECT_EQ(count([&](const json& event) { return is(event, "step") && lies_in(event, "state"); }), 23);
  EXPECT_EQ(count([&](const json& event) { return is(event, "flow") && lies_in(event, "step"); }), 2 * 10);
  EXPECT_EQ(count([](const json& event) { return event["name"] == "thread_name"; }), 3);
}

TEST(Page, AnswersToKeysAndClicksAndKeepsTextAsText) {
  const std::string markup = "</script><!--<img src=x onerror=\"window.ran=1\">";
  recorder::Recording recording = crossed_locks(markup);
  recording.launch.test = markup;
  recording.run.output = markup + "\xff";
  const json seen = in_browser(recording, R"(
    const seen = { opens: text("selection"), output: text("output"), images: document.images.length };
    press("Home"); press("ArrowRight", true); press("ArrowRight");
    seen.stepped = [text("selection-title"), text("stack")];
    const box = view.canvas.getBoundingClientRect();
    view.canvas.dispatchEvent(new MouseEvent("click", { clientX: box.right - 5, clientY: box.bottom - 15 }));
    seen.clicked = [text("selection"), text("stack")];
    seen.cycle = document.querySelectorAll("#graph .edge.cycle").length;
    const background = getComputedStyle(document.body).backgroundColor;
    press("t");
    seen.themed = background !== getComputedStyle(document.body).backgroundColor;
    seen.requests = performance.getEntriesByType("resource").length;
    return seen;)");
  EXPECT_EQ(seen,
            (json{{"opens", markup + "#1: PREEMPTED before lock stock"},
                  {"output", markup + "\xef\xbf\xbd"},
                  {"images", 0},
                  {"stepped", json::array({"Step 5, clock at 0 s", "shop.cpp:31 f31line 31;"})},
                  {"clicked", json::array({"auditor#2 waits for mutex orders", "shop.cpp:54 f54line 54;"})},
                  {"cycle", 2},
                  {"themed", true},
                  {"requests", 0}}));
}

TEST(Page, DrawsNoMoreThanThePixelsAtAnyZoom) {
  const json seen = in_browser(ping_pong(50'000), R"(
    const seen = { shapes: [] };
    let shapes = 0;
    for (const name of ["fillRect", "stroke", "fillText"]) view.pen[name] = () => shapes++;
    press("End");
    for (let level = 0; level < 16; level++, shapes = 0, press("+")) {
      view.draw();
      seen.shapes.push(shapes);
    }
    seen.step_width = Math.round(view.scale);
    view.scroller.hidden = true;
    view.fit();
    view.draw();
    return { ...seen, title: text("selection-title") };)");
  EXPECT_EQ(seen["title"], "Step 100003, clock at 4999 s") << seen;
  EXPECT_EQ(seen["step_width"], 220);
  EXPECT_THAT(seen["shapes"].get<std::vector<int>>(),
              ::testing::Each(::testing::AllOf(::testing::Gt(10), ::testing::Lt(5000))));
}

}  // namespace
}  // namespace reweave::test
