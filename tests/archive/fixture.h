#pragma once

#include "recorder/archive/archive.h"
#include "recorder/model/error.h"
#include "tests/archive/samples.h"
#include "tests/support/cli.h"

namespace reweave::test {

using recorder::Archive;
using recorder::Error;
using recorder::Recording;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::ThrowsMessage;

class ArchiveTest : public CliTest {
 protected:
  [[nodiscard]] Recording load(const std::string& id) const {
    return Archive(archive(), Archive::Mode::read).load(id);
  }

  /// The number of recordings. Fails the test if any is damaged.
  [[nodiscard]] std::size_t checked_count() const {
    const recorder::CheckResult result = Archive(archive(), Archive::Mode::read).check();
    EXPECT_THAT(result.problems, IsEmpty());
    return result.intact;
  }

  [[nodiscard]] std::string data_file() const { return archive() + "/data.mdb"; }
};

/// Exit status 2, and one line on standard error that contains `cause`.
inline ::testing::AssertionResult refused(const Result& result, std::string_view cause) {
  if (result.exit_code == 2 && result.err.find(cause) != std::string::npos &&
      result.err.find('\n') + 1 == result.err.size()) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "expected a refusal that says '" << cause << "', and got " << result;
}

}  // namespace reweave::test
