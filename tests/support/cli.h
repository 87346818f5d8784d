// A fixture for tests that use the reweave program as a person or a script would:
//
//   TEST_F(Hunt, FindsTheDeadlock) {
//     const Result found = cli("run", {"--seed", "1", "--", program("core/philosophers")});
//     ASSERT_EQ(found["verdict"], "deadlock") << found;
//     EXPECT_EQ(cli("replay", {found["id"]}).exit_code, 1);
//   }
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace reweave::test {

class CliTest : public ::testing::Test {
 protected:
  using Words = std::vector<std::string>;

  /// Runs `reweave VERB --json --archive ARCHIVE ARGUMENTS...`, by default in `folder()`.
  Result cli(const std::string& verb, const Words& arguments = {}, Options options = {}) const;
  /// The same without --json.
  Result cli_text(const std::string& verb, const Words& arguments = {}, Options options = {}) const;
  /// The words that `cli_text` runs, for starting a Process.
  [[nodiscard]] Words cli_command(const std::string& verb, const Words& arguments = {}) const;

  [[nodiscard]] const TemporaryFolder& folder() const { return folder_; }
  /// Inside `folder()`. It does not exist until something creates it.
  [[nodiscard]] std::string archive() const { return folder_ / "archive"; }

 private:
  TemporaryFolder folder_;
};

}  // namespace reweave::test
