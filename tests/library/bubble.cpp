#include "tests/library/bubble.h"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <optional>

#include "tests/support/files.h"

namespace bubbles {
namespace {

/// Each process has an archive of its own, and every campaign the same seed.
class TestEnvironment final : public testing::Environment {
  void SetUp() override {
    setenv("REWEAVE_ARCHIVE", (folder_.emplace() / "archive").c_str(), 1);
    setenv("REWEAVE_SEED", "1", 1);
  }
  void TearDown() override { folder_.reset(); }

  std::optional<test::TemporaryFolder> folder_;
};
const auto* const kTestEnvironment = testing::AddGlobalTestEnvironment(new TestEnvironment);

const Chan<std::function<void()>> kRequests;
const Chan<> kRequestDone;

}  // namespace

std::set<std::string> outcomes(const std::function<std::string()>& body, const Options& options) {
  using Slots = std::array<std::array<char, 64>, 64>;
  auto& slots = *static_cast<Slots*>(
      mmap(nullptr, sizeof(Slots), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto keep = [&] {
    const std::string outcome = body();
    auto* slot = std::ranges::find_if(slots, [&](auto& it) { return it[0] == 0 || outcome == it.data(); });
    ASSERT_NE(slot, slots.end());
    outcome.copy(slot->data(), slot->size() - 1);
  };
  expect_pass(explore(keep, options));
  std::set<std::string> seen;
  for (const auto& slot : slots) {
    if (slot[0] != 0) seen.insert(slot.data());
  }
  munmap(&slots, sizeof slots);
  return seen;
}

std::string usage_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "nothing was thrown";
}

void outside(std::function<void()> action) {
  kRequests.send(std::move(action));
  kRequestDone.recv();
}

void serve_outside() {
  spawn([] {
    for (const std::function<void()>& request : kRequests) {
      request();
      kRequestDone.send({});
    }
  });
}

}  // namespace bubbles
