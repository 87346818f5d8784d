// The timeline page, in a real browser.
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

const char* const kLongName = "a_worker_whose_name_is_far_too_long_for_its_lane";

/// Sixty tasks. The last `in_cycle` of them each hold a lock and wait for the next one's, and the rest
/// finish.
recorder::Recording crowd(int in_cycle) {
  constexpr int kTasks = 60;
  Script script;
  std::vector<TaskId> stuck;
  std::vector<ObjectId> locks;
  for (int index = 0; index < kTasks; ++index) {
    const TaskId task = script.spawn(TaskId::root, kLongName, 5);
    if (index < kTasks - in_cycle) {
      script.step(task, Op::yield, {}, 9).event({.kind = EventKind::finish, .task = task});
    } else {
      stuck.push_back(task);
      locks.push_back(script.object(ObjectKind::mutex, "lock" + std::to_string(index)));
    }
  }
  for (int index = 0; index < in_cycle; ++index) script.step(stuck[index], Op::lock, locks[index], 10);
  for (int index = 0; index < in_cycle; ++index)
    script.pending(stuck[index], Op::lock, locks[(index + 1) % in_cycle], 11);
  return script.end(Ending::deadlock);
}

/// Opens the page in Chromium, runs `probe` in it as the body of a function, and gives what that returns.
json in_browser(const recorder::Recording& recording, const std::string& probe, int width = 1200) {
  const TemporaryFolder folder;
  write_file(folder / "page.html", report::timeline_html(recording) + R"(<script>
    const text = (id) => document.getElementById(id).textContent;
    const press = (key, shiftKey) => document.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey }));
    const middleOf = (task) => LaneView.AXIS + (view.rows.get(task) + 0.5) * LaneView.LANE - view.scroller.scrollTop;
    const isInView = (task) => middleOf(task) > LaneView.AXIS && middleOf(task) < view.scroller.clientHeight;
    const xOf = (position) => LaneView.NAMES + (position - view.left) * view.scale;
    const point = (type, x, y, buttons) => {
      const box = view.canvas.getBoundingClientRect();
      view.canvas.dispatchEvent(new PointerEvent(type, { clientX: box.left + x, clientY: box.top + y, buttons, pointerId: 1 }));
    };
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
                                   "--window-size=" + std::to_string(width) + ",800",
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

TEST(Page, KeepsTheDetailsInANarrowWindowAndLeavesOtherKeysAlone) {
  const json seen = in_browser(crossed_locks(), R"(
    const box = byId("selection").getBoundingClientRect();
    const swallowed = [...document.querySelectorAll(".choice")].flatMap((node) =>
      [{ key: "Tab" }, { key: "PageDown" }, { key: "c", ctrlKey: true }].filter((key) =>
        !node.dispatchEvent(new KeyboardEvent("keydown", { ...key, bubbles: true, cancelable: true }))));
    byId("waits").firstChild.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    return { visible: box.top >= 0 && box.bottom <= innerHeight && box.height > 0, swallowed, entered: text("selection-title") };)",
                               700);
  EXPECT_EQ(seen, (json{{"visible", true}, {"swallowed", json::array()}, {"entered", "When the run ended"}}));
}

TEST(Page, FindsTheFailureAmongManyTasks) {
  recorder::Recording recording = crowd(2);
  recording.run.trace.notes.push_back({.kind = NoteKind::cause, .task = TaskId{60}, .text = "it failed"});
  recording.run.outcome.ending = Ending::exit_status;
  recording.run.outcome.code = 1;
  const json seen = in_browser(recording, R"(
    const seen = { at_start: [isInView(60), view.tasks.length < 5] };
    press("i");
    seen.all = view.tasks.length;
    view.scroller.scrollTop = 0;
    point("pointerdown", 500, 300, 1); point("pointermove", 500, 100, 1); point("click", 500, 100, 0);
    seen.dragged = view.scroller.scrollTop;
    document.querySelector("#summary .choice").click();
    seen.clicked = [isInView(60), view.selection.task];
    point("pointermove", 20, middleOf(60), 0);
    seen.tooltip = view.canvas.title;
    const drawn = [];
    view.pen.fillText = (label) => drawn.push(label);
    view.draw();
    seen.label = drawn.some((label) => /^a_worker.*\u2026#60$/.test(label));
    return seen;)");
  EXPECT_EQ(seen, (json{{"at_start", {true, true}},
                        {"all", 61},
                        {"dragged", 200},
                        {"clicked", {true, 60}},
                        {"tooltip", kLongName + std::string("#60")},
                        {"label", true}}));
}

TEST(Page, AClickStaysInItsLaneAndKeysStartFromASelectedWait) {
  const json seen = in_browser(ping_pong(40), R"(
    const click = (x, task) => { point("click", x, middleOf(task), 0); return [view.selection.task, text("selection-title")]; };
    press("End");
    const seen = { name: click(20, 1), line: click(xOf(2.5), 1), wait: click(xOf(6), 1) };
    const before = xOf(6);
    press("+");
    seen.zoom_moves_wait = Math.round(xOf(6) - before);
    press("ArrowRight");
    seen.right = text("selection-title");
    click(xOf(6), 1);
    press("ArrowLeft");
    seen.left = text("selection-title");
    return seen;)");
  const auto in_lane = [](const char* title) { return json::array({1, title}); };
  EXPECT_EQ(seen, (json{{"name", in_lane("Step 81, clock at 3 s")},
                        {"line", in_lane("Runnable from step 1 to 3")},
                        {"wait", in_lane("Durably blocked from step 5 to 7")},
                        {"zoom_moves_wait", 0},
                        {"right", "Step 8, clock at 0 s"},
                        {"left", "Step 5, clock at 0 s"}}));
}

TEST(Page, NoNodesOfALargeWaitGraphOverlap) {
  const json seen = in_browser(crowd(12), R"(
    const boxes = [...document.querySelectorAll("#graph rect")].map((node) => node.getBoundingClientRect());
    const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const node = document.querySelector("#graph rect").parentNode;
    return { nodes: boxes.length, overlaps: boxes.filter((a) => boxes.some((b) => overlap(a, b))).length,
             label: /\u2026#\d\d$/.test(node.lastChild.textContent), tooltip: node.firstChild.textContent.split("#")[0] };)");
  EXPECT_EQ(seen, (json{{"nodes", 12}, {"overlaps", 0}, {"label", true}, {"tooltip", kLongName}}));
}

}  // namespace
}  // namespace reweave::test
