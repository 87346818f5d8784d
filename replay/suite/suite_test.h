// One test of a suite, from a binary's listing or from CTest's.
#pragma once

#include <filesystem>
#include <set>

#include "replay/campaign/campaign.h"

namespace reweave::replay {

struct SuiteTest {
  /// A fixture runs once, natively.
  enum class Role : std::uint8_t { test, set_up, clean_up };

  std::string name;
  recorder::Launch launch;
  bool is_disabled = false;
  std::vector<std::string> pin_files;
  /// For each of those, the options under which `verify` would run it.
  std::vector<CampaignOptions> pins;

  // From CTest.
  Role role = Role::test;
  std::vector<std::size_t> after;    ///< The tests that have to end before it starts.
  std::vector<std::size_t> set_ups;  ///< Those of them that have to pass.
  std::set<std::string> locks;
  bool is_serial = false;
  std::optional<Nanoseconds> timeout;  ///< For the time that it runs natively.
  std::vector<std::filesystem::path> required_files;
};

}  // namespace reweave::replay
