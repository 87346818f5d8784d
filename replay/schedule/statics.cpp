#include "replay/schedule/statics.h"

#include <algorithm>
#include <limits>

#include "recorder/symbols/elf_file.h"

namespace reweave::replay {
namespace {

/// Without the way to a part of it, or the number that a C compiler gives to a function's own variable.
std::string variable_in(const std::string& name) { return name.substr(0, name.find_first_of("+.[")); }

Directive ignore(recorder::Address begin, recorder::Address end) {
  return {.kind = Directive::Kind::ignore, .count = begin, .value = end};
}

}  // namespace

std::optional<Statics> statics_of(const recorder::Trace& trace, std::uint64_t skipped) {
  std::vector<bool> is_seen(trace.objects.size());
  std::uint64_t steps = 0;
  Statics statics;
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    const bool counts = event.kind == EventKind::step ? ++steps > skipped : event.is_left_undone();
    if (!counts || is_seen.at(raw(event.object()))) continue;
    is_seen[raw(event.object())] = true;
    const recorder::ObjectInfo& object = trace.object(event.object());
    if (object.kind == ObjectKind::task || object.kind == ObjectKind::descriptor) continue;
    const auto module = std::ranges::find_if(trace.modules, [&object](const recorder::Module& candidate) {
      return object.address >= candidate.begin && object.address < candidate.end;
    });
    if (module == trace.modules.end()) {
      if (object.kind == ObjectKind::mutex) statics.insert(kOtherMutexes);
      continue;
    }
    const auto symbol = trace.symbols.find(object.address);
    if (module != trace.modules.begin()) {
      statics.insert(kLibraryStatics);
    } else if (symbol != trace.symbols.end() && !symbol->second.empty()) {
      statics.insert(variable_in(symbol->second.front().name));
    } else {
      return std::nullopt;
    }
  }
  return statics;
}

std::vector<Directive> ignore_all_but(const Statics& known, const std::filesystem::path& executable) {
  std::vector<Directive> directives;
  Statics missing = known;
  if (missing.erase(kLibraryStatics) == 0) directives.push_back(ignore(0, 0));
  const std::size_t for_libraries = directives.size();
  if (missing.erase(kOtherMutexes) == 0)
    directives.push_back({.kind = Directive::Kind::ignore, .op = Op::lock});

  recorder::Address begin = 0;
  const auto file = missing.empty() ? nullptr : recorder::ElfFile::open(executable, std::nullopt);
  if (file) {
    for (const recorder::ElfFile::Symbol& symbol : file->symbols()) {
      if (!symbol.is_data) continue;
      const std::string name = variable_in(recorder::short_name(symbol.name));
      if (!known.contains(name)) continue;
      missing.erase(name);
      if (symbol.begin > begin) directives.push_back(ignore(begin, symbol.begin));
      begin = std::max(begin, symbol.end);
    }
  }
  directives.push_back(ignore(begin, std::numeric_limits<recorder::Address>::max()));
  if (!missing.empty()) directives.resize(for_libraries);
  return directives;
}

}  // namespace reweave::replay
