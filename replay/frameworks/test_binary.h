// What the listers of the frameworks share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "replay/frameworks/framework.h"

namespace reweave::replay {

struct TestBinary {
  Words start;      ///< The binary, after any launcher such as `env`.
  Words arguments;  ///< The user's, up to a `--`.
  Words rest;       ///< From there on.
  std::string directory;

  /// With `own` in place of `arguments`, and then `more`.
  [[nodiscard]] Words command(const Words& own, const Words& more) const;
  /// Runs that command natively, and returns its output. Throws recorder::Error if it fails. With
  /// `any_status`, only a crash is a failure.
  [[nodiscard]] std::string ask(const Words& own, const Words& more, bool any_status = false) const;
};

/// Takes each `NAME=VALUE` and `NAME VALUE` out of `words`, and returns the values.
Words take_options(Words& words, std::initializer_list<std::string_view> names);

bool has_option(const Words& words, std::string_view name);

/// The parts of `text` that are not empty.
Words split(std::string_view text, char separator);

/// The XML element `name`, without what the program printed around it. Throws recorder::Error.
std::string_view element_in(std::string_view output, const std::string& name);

std::vector<ListedTest> list_googletest(const TestBinary& binary);
std::vector<ListedTest> list_catch2_v2(const TestBinary& binary);
std::vector<ListedTest> list_catch2_v3(const TestBinary& binary);
std::vector<ListedTest> list_doctest(const TestBinary& binary);
std::vector<ListedTest> list_boost_test(const TestBinary& binary);

}  // namespace reweave::replay
