#include "replay/triage/suppressions.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <utility>

#include "engine/protocol/race_fact.h"
#include "recorder/model/error.h"
#include "recorder/symbols/elf_file.h"

namespace reweave::replay {
namespace {

using recorder::Address;
using recorder::ElfFile;
using recorder::Error;

constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

/// ThreadSanitizer's kinds of report that the detector never makes.
constexpr auto kOtherKinds =
    std::to_array<std::string_view>({"mutex", "thread", "signal", "deadlock", "called_from_lib"});

/// libstdc++ 12 reads the pointer of a std::atomic<std::shared_ptr> under a lock that it drops with relaxed
/// order. These count as `race_top:` lines.
constexpr auto kStandardRules = std::to_array<std::string_view>(
    {"std::_Sp_atomic*::load", "std::_Sp_atomic*::compare_exchange_strong", "std::_Sp_atomic*::wait"});

/// The std::ctype<char> of a libstdc++ that is linked statically. It fills a cache without order, as it does
/// for each std::regex. The engine knows the one of libstdc++.so.
constexpr std::string_view kClassicFacet = "(anonymous namespace)::ctype_c";

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (text.size() <= kMaxFileBytes && (file.read(buffer.data(), buffer.size()) || file.gcount() != 0)) {
    text.append(buffer.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (text.size() > kMaxFileBytes)
    throw Error(fmt::format("{} is over 16 MiB: not a suppression file", path.native()));
  if (!file.eof()) {
    throw Error(fmt::format("cannot read the suppressions in {}: {}", path.native(), std::strerror(errno)));
  }
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

/// The value of the last `suppressions=` among ThreadSanitizer's options. Empty if there is none.
std::string_view file_named_in(std::string_view options) {
  constexpr std::string_view kSeparators = " ,:\t\r\n";
  std::string_view path;
  for (std::string_view rest = options;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(kSeparators), rest.size()));
    const std::size_t equals = rest.find('=');
    if (equals == std::string_view::npos) return path;
    const std::string_view name = rest.substr(0, equals);
    rest.remove_prefix(equals + 1);
    const std::string_view quote = rest.substr(0, rest.starts_with('"') || rest.starts_with('\'') ? 1 : 0);
    rest.remove_prefix(quote.size());
    const std::string_view value = rest.substr(0, rest.find_first_of(quote.empty() ? kSeparators : quote));
    rest.remove_prefix(std::min(value.size() + quote.size(), rest.size()));
    if (name == "suppressions") path = value;
  }
}

/// With its parameters and template arguments, as ThreadSanitizer prints it.
std::string full_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      std::string_view(symbol).starts_with("_Z") ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                                 : nullptr,
      std::free);
  return demangled ? demangled.get() : symbol;
}

/// The symbol tables of a trace's modules, opened as they are needed.
class Modules {
 public:
  struct Place {
    const recorder::Module* module = nullptr;
    const ElfFile::Symbol* symbol = nullptr;
  };

  explicit Modules(const recorder::Trace& trace) : modules_(trace.modules), files_(modules_.size()) {}

  Place find(Address address) {
    const auto module = std::ranges::find_if(
        modules_, [address](const auto& other) { return address >= other.begin && address < other.end; });
    if (module == modules_.end()) return {};
    std::unique_ptr<ElfFile>& file = files_[module - modules_.begin()];
    if (!file) file = ElfFile::open(module->path, module->build_id);
    return {&*module, file ? file->symbol_at(address - module->bias) : nullptr};
  }

  [[nodiscard]] std::uint64_t word(RaceFact kind, const recorder::Module& module, Address offset) const {
    return race_fact(kind, &module == modules_.data() ? "" : module.path, offset);
  }

 private:
  std::span<const recorder::Module> modules_;
  std::vector<std::unique_ptr<ElfFile>> files_;
};

std::vector<std::string> names_of(const recorder::Trace& trace, Address code, const Modules::Place& place) {
  std::vector<std::string> names{place.module->path};
  if (place.symbol != nullptr) names.push_back(full_name(place.symbol->name));
  if (const auto known = trace.symbols.find(code); known != trace.symbols.end()) {
    for (const recorder::SourceLocation& location : known->second) {
      names.insert(names.end(), {location.name, location.file});
    }
  }
  return names;
}

/// Threads may print to a standard stream at once, and libc++'s inline code then sets its width and its fill.
bool is_printing_to_standard_stream(const recorder::Trace& trace, Modules& modules,
                                    const std::string& variable, std::span<const recorder::Note> accesses) {
  constexpr auto kStreams =
      std::to_array<std::string_view>({"cout", "cerr", "clog", "wcout", "wcerr", "wclog"});
  constexpr std::string_view kNamespace = "std::__1::";
  if (!variable.starts_with(kNamespace) ||
      std::ranges::find(kStreams, variable.substr(kNamespace.size())) == kStreams.end())
    return false;
  const auto prints = [&](Address code) {
    const Modules::Place place = modules.find(code);
    return place.module != nullptr &&
           std::ranges::any_of(names_of(trace, code, place), [](const std::string& name) {
             return matches_pattern("::__put_character_sequence", name) ||
                    matches_pattern("::__put_num", name);
           });
  };
  return std::ranges::all_of(accesses, [&](const recorder::Note& access) {
    return std::ranges::any_of(trace.stack(access.stack), prints);
  });
}

}  // namespace

bool matches_pattern(std::string_view pattern, std::string_view text) {
  const bool from_start = pattern.starts_with('^');
  if (from_start) pattern.remove_prefix(1);
  const bool to_end = pattern.ends_with('$');
  if (to_end) pattern.remove_suffix(1);
  std::string glob = from_start ? "" : "*";
  for (const char letter : pattern) {
    if (letter == '?' || letter == '[' || letter == '\\') glob += '\\';
    glob += letter;
  }
  if (!to_end) glob += '*';
  return !text.empty() && fnmatch(glob.c_str(), std::string(text).c_str(), 0) == 0;
}

void Suppressions::read(const std::filesystem::path& path) {
  add_lines(contents_of(path), path.native());
  has_file_ = true;
}

void Suppressions::add_lines(std::string_view text, std::string_view source) {
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::size_t end = std::min(rest.find('\n'), rest.size());
    const std::string_view line = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t colon = line.find(':');
    const std::string_view kind = trimmed(line.substr(0, colon));
    const std::string_view pattern = colon != std::string_view::npos ? trimmed(line.substr(colon + 1)) : "";
    const bool is_race = kind == "race" || kind == "race_top";
    if (pattern.empty() || (!is_race && std::ranges::find(kOtherKinds, kind) == kOtherKinds.end())) {
      throw Error(
          fmt::format("{}:{}: a suppression is `race:` and a function, file, library or variable, not \"{}\"",
                      source, number, line.substr(0, 80)));
    }
    if (is_race) rules_.push_back({std::string(pattern), kind == "race_top"});
  }
}

void Suppressions::read_environment() {
  const char* options = std::getenv("TSAN_OPTIONS");
  if (const std::string_view path = file_named_in(options != nullptr ? options : ""); !path.empty())
    read(path);
}

void Suppressions::read_built_in(const recorder::Trace& trace) {
  const recorder::Note* lines = trace.note(NoteKind::default_suppressions);
  if (lines != nullptr && !std::exchange(has_built_in_lines_, true))
    add_lines(lines->text, "__tsan_default_suppressions");
  const recorder::Note* options = trace.note(NoteKind::default_options);
  if (options == nullptr || has_file_) return;
  const std::filesystem::path path = file_named_in(options->text);
  if (path.empty()) return;
  // ThreadSanitizer also looks beside the executable.
  std::error_code ignored;
  const bool is_here = trace.modules.empty() || std::filesystem::exists(path, ignored);
  read(is_here ? path : std::filesystem::path(trace.modules.front().path).parent_path() / path);
}

bool Suppressions::match(std::string_view name, bool is_top) const {
  if (is_top && std::ranges::any_of(kStandardRules, [&](auto rule) { return matches_pattern(rule, name); }))
    return true;
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return (is_top || !rule.top_only) && matches_pattern(rule.pattern, name);
  });
}

std::vector<std::uint64_t> Suppressions::facts_for(const recorder::Trace& trace,
                                                   std::span<const recorder::Note> race) const {
  Modules modules(trace);
  const auto [home, variable] = modules.find(race.front().address);
  if (variable != nullptr &&
      (match(full_name(variable->name), false) || full_name(variable->name) == kClassicFacet)) {
    return {modules.word(RaceFact::variable_begin, *home, variable->begin),
            modules.word(RaceFact::variable_end, *home, variable->end)};
  }
  // The first two notes have the stacks of the two accesses.
  const auto accesses = race.first(std::min<std::size_t>(race.size(), 2));
  if (variable != nullptr &&
      is_printing_to_standard_stream(trace, modules, full_name(variable->name), accesses)) {
    const Address member = race.front().address - home->bias;
    return {modules.word(RaceFact::variable_begin, *home, member),
            modules.word(RaceFact::variable_end, *home, member + 1)};
  }
  for (const recorder::Note& access : accesses) {
    const recorder::Stack& stack = trace.stack(access.stack);
    for (const Address& code : stack) {
      const Modules::Place place = modules.find(code);
      if (place.module == nullptr) continue;
      if (std::ranges::any_of(names_of(trace, code, place),
                              [&](const std::string& name) { return match(name, &code == stack.data()); })) {
        return {modules.word(RaceFact::suppressed, *place.module, code - place.module->bias)};
      }
    }
  }
  return {};
}

}  // namespace reweave::replay
