// ThreadSanitizer's suppression files. Only the lines about races have an effect.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "recorder/model/trace.h"

namespace reweave::replay {

class Suppressions {
 public:
  /// Adds the lines of a file. Throws recorder::Error, naming the file and the line.
  void read(const std::filesystem::path& path);

  /// Reads the file that `suppressions=` names in $TSAN_OPTIONS, if it names one.
  void read_environment();

  /// Adds what a program carries for ThreadSanitizer, if this trace of a race has it: its own lines, and the
  /// file that its options name unless one has been read. Throws as `read` does.
  void read_built_in(const recorder::Trace& trace);

  [[nodiscard]] bool empty() const { return rules_.empty(); }

  /// The new_facts that make the engine pass over a race; none if no rule matches it. `race` is the race's
  /// note and those related to it, in a trace whose symbols are resolved.
  [[nodiscard]] std::vector<std::uint64_t> facts_for(const recorder::Trace& trace,
                                                     std::span<const recorder::Note> race) const;

 private:
  struct Rule {
    std::string pattern;
    bool top_only = false;
  };

  void add_lines(std::string_view text, std::string_view source);
  [[nodiscard]] bool match(std::string_view name, bool is_top) const;

  std::vector<Rule> rules_;
  bool has_file_ = false;
  bool has_built_in_lines_ = false;
};

/// A pattern matches any part of `text`. `*` stands for any characters, and `^` and `$` for the two ends.
bool matches_pattern(std::string_view pattern, std::string_view text);

}  // namespace reweave::replay
