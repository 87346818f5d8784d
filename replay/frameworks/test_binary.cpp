#include "replay/frameworks/test_binary.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>

#include "recorder/model/error.h"
#include "replay/run/native.h"

namespace reweave::replay {
namespace {

constexpr std::chrono::seconds kTimeToList{60};

std::string last_line_of(std::string_view output) {
  const Words lines = split(output, '\n');
  return lines.empty() ? "" : ": " + lines.back();
}

}  // namespace

Words TestBinary::command(const Words& own, const Words& more) const {
  Words words;
  for (const Words* part : {&start, &own, &more, &rest})
    words.insert(words.end(), part->begin(), part->end());
  return words;
}

std::string TestBinary::ask(const Words& own, const Words& more, bool any_status) const {
  CommandEnd end =
      run_natively({.command = command(own, more), .directory = directory}, {.limit = kTimeToList});
  if (end.timed_out)
    throw recorder::Error(fmt::format("{} did not list its tests within a minute", start.back()));
  if (end.status == 0 || (any_status && WIFEXITED(end.status))) return std::move(end.output);
  throw recorder::Error(fmt::format("{} could not list its tests ({}){}", start.back(),
                                    describe_status(end.status), last_line_of(end.output)));
}

Words take_options(Words& words, std::initializer_list<std::string_view> names) {
  Words values;
  Words others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    if (std::ranges::find(names, word->substr(0, equals)) == names.end()) {
      others.push_back(*word);
    } else if (equals != std::string::npos) {
      values.push_back(word->substr(equals + 1));
    } else if (word + 1 != words.end()) {
      values.push_back(*++word);
    }
  }
  words = std::move(others);
  return values;
}

bool has_option(const Words& words, std::string_view name) {
  return std::ranges::any_of(words,
                             [&](const std::string& word) { return word.substr(0, word.find('=')) == name; });
}

Words split(std::string_view text, char separator) {
  Words parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    if (!part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

std::string_view element_in(std::string_view output, const std::string& name) {
  const std::size_t begin = output.find("<" + name);
  if (begin == std::string_view::npos)
    throw recorder::Error("the program did not list its tests as its framework does" + last_line_of(output));
  const std::string close = "</" + name + ">";
  const std::size_t end = output.find(close, begin);
  return output.substr(begin, end == std::string_view::npos ? end : end + close.size() - begin);
}

}  // namespace reweave::replay
