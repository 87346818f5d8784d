// Catch2 takes its filters as plain arguments, in a syntax that gives meaning to several marks.
#include <algorithm>
#include <array>
#include <pugixml.hpp>

#include "replay/frameworks/test_binary.h"

namespace reweave::replay {
namespace {

/// Any other option, which may be the program's own, is taken to have a value.
constexpr std::array kCatchSwitches = std::to_array<std::string_view>(
    {"-s", "--success", "-b", "--break", "-e", "--nothrow", "-i", "--invisibles", "-a", "--abort", "-#",
     "--filenames-as-tags", "--allow-running-no-tests", "--skip-benchmarks", "--benchmark-no-analysis"});

Words without_catch_filters(Words words) {
  take_options(words, {"-f", "--input-file", "--shard-count", "--shard-index"});
  Words others;
  bool is_value = false;
  for (const std::string& word : words) {
    if (is_value || word.starts_with('-')) others.push_back(word);
    is_value = !is_value && word.starts_with('-') && word.find('=') == std::string::npos &&
               std::ranges::count(kCatchSwitches, word) == 0;
  }
  return others;
}

Words for_catch_listing(Words words) {
  take_options(words, {"-r", "--reporter", "-o", "--out", "-v", "--verbosity", "--order"});
  words.insert(words.end(), {"--order", "decl"});
  return words;
}

ListedTest catch_test(const TestBinary& binary, const std::string& name) {
  std::string filter = name.starts_with('-') ? "\\" : "";
  for (const char letter : name) {
    if (std::string_view("\\,[]\"~").find(letter) != std::string_view::npos) filter += '\\';
    filter += letter;
  }
  return {name, binary.command(without_catch_filters(binary.arguments), {filter})};
}

}  // namespace

/// Its exit status is the number of tests. A test's line has its place, which tells it from other output.
std::vector<ListedTest> list_catch2_v2(const TestBinary& binary) {
  const std::string output = binary.ask(for_catch_listing(binary.arguments),
                                        {"--list-test-names-only", "--verbosity", "high"}, true);
  std::vector<ListedTest> tests;
  for (const std::string& line : split(output, '\n')) {
    const std::size_t place = line.rfind("\t@");
    if (place == std::string::npos) continue;
    const bool is_quoted = line.starts_with("\"#");
    tests.push_back(catch_test(binary, is_quoted ? line.substr(1, place - 2) : line.substr(0, place)));
  }
  return tests;
}

std::vector<ListedTest> list_catch2_v3(const TestBinary& binary) {
  const std::string output =
      binary.ask(for_catch_listing(binary.arguments), {"--list-tests", "--reporter", "xml"});
  const std::string_view xml = element_in(output, "MatchingTests");
  pugi::xml_document document;
  document.load_buffer(xml.data(), xml.size());
  std::vector<ListedTest> tests;
  for (const pugi::xml_node test : document.document_element().children("TestCase"))
    tests.push_back(catch_test(binary, test.child_value("Name")));
  return tests;
}

}  // namespace reweave::replay
