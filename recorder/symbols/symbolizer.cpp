#include "recorder/symbols/symbolizer.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <unordered_map>

#include "recorder/symbols/debug_info.h"
#include "recorder/symbols/elf_file.h"
#include "recorder/symbols/member_path.h"
#include "recorder/symbols/provenance.h"
#include "recorder/symbols/references.h"
#include "recorder/symbols/source_file.h"

namespace reweave::recorder {
namespace {

namespace fs = std::filesystem;

std::string place_text(const SourceLocation& location) {
  return location.line == 0
             ? ""
             : fmt::format("{}:{}", fs::path(location.file).filename().native(), location.line);
}

/// One module's files, and what has been looked up in them.
class ModuleSymbols {
 public:
  explicit ModuleSymbols(const Module& module) : file_(ElfFile::open(module.path, module.build_id)) {
    // Reports fold the runtime's frames away, so its debug information, which is large, is not worth reading.
    if (!file_ || is_runtime_module(module.path)) return;
    std::error_code error;
    built_ = fs::last_write_time(module.path, error);
    debug_info_.emplace(*file_);
    if (!debug_info_->empty()) return;
    detached_ = open_detached(module, *file_);
    if (detached_) debug_info_.emplace(*detached_);
  }

  /// `address` is as in the file.
  const std::vector<SourceLocation>& at(Address address) {
    const auto [entry, is_new] = answers_.try_emplace(address);
    if (is_new && file_) entry->second = look_up(address);
    return entry->second;
  }

  [[nodiscard]] bool is_in_coroutine(Address address) const {
    const ElfFile::Symbol* symbol = file_ ? (detached_ ? detached_ : file_)->symbol_at(address) : nullptr;
    return symbol != nullptr && resumes_coroutine(symbol->name);
  }

  /// Makes `store`, in the coroutine that `resume` resumes, stand for its co_await.
  void place_await(Address store, Address resume) {
    const std::uint32_t line = debug_info_ && store != resume ? debug_info_->await_line(store, resume) : 0;
    if (line == 0 || at(store).empty()) return;
    SourceLocation& location = answers_[store].front();
    const std::vector<std::string>& lines = lines_of(location.file);
    location.line = line;
    location.text = line <= lines.size() ? lines[line - 1] : "";
  }

  /// See Symbolizer::origin_of.
  std::string origin_of(Address address, const std::string& function) {
    if (!debug_info_) return {};
    if (function.ends_with("lambda")) return place_text(debug_info_->declaration_at(address, function));
    const Reference kind = is_in_coroutine(address) ? Reference::call : Reference::address_taken;
    const std::string own_name = function.substr(function.rfind(':') + 1);
    std::set<std::string> places;
    for (const ElfFile::Symbol& symbol : (detached_ ? detached_ : file_)->symbols()) {
      const std::string_view mangled = symbol.name;
      // A name with a dot is a part of a function, such as the one that resumes a coroutine.
      if (symbol.is_data || mangled.find(own_name) == std::string_view::npos ||
          mangled.find('.') != std::string_view::npos || short_name(symbol.name) != function)
        continue;
      for (const Address reference : references_to(*file_, symbol.begin, kind)) {
        const std::vector<SourceLocation>& locations = at(reference);
        const auto own = std::ranges::find_if(locations, [](const auto& each) { return !each.text.empty(); });
        places.insert(own != locations.end() ? place_text(*own) : "");
      }
    }
    return places.size() == 1 ? *places.begin() : "";
  }

  /// It may have been edited since the build, or only checked out afresh.
  [[nodiscard]] bool is_newer(const std::string& source) const { return newer_.contains(source); }

 private:
  /// Debug information in a file of its own, from the places where gdb looks for it on disk.
  static std::unique_ptr<ElfFile> open_detached(const Module& module, const ElfFile& file) {
    const std::string& id = module.build_id;
    if (id.size() < 3) return nullptr;
    std::vector<fs::path> candidates{
        fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2))};
    GElf_Word checksum = 0;
    if (const char* link = dwelf_elf_gnu_debuglink(file.handle(), &checksum)) {
      const fs::path folder = fs::path(module.path).parent_path();
      candidates.insert(candidates.end(), {folder / link, folder / ".debug" / link});
    }
    for (const fs::path& candidate : candidates) {
      if (auto found = ElfFile::open(candidate, id)) return found;
    }
    return nullptr;
  }

  std::vector<SourceLocation> look_up(Address address) {
    const ElfFile::Symbol* symbol = (detached_ ? detached_ : file_)->symbol_at(address);
    if (symbol != nullptr && symbol->is_data) {
      const Address offset = address - symbol->begin;
      const Dwarf_Die* variable = debug_info_ ? debug_info_->variable_at(symbol->begin) : nullptr;
      std::string name = short_name(symbol->name);
      if (variable != nullptr) {
        name += member_path(*variable, offset);
      } else if (offset != 0) {
        name += fmt::format("+{}", offset);
      }
      return {{.name = std::move(name)}};
    }
    std::vector<SourceLocation> locations;
    if (debug_info_) locations = debug_info_->locate(address);
    if (symbol != nullptr) {
      if (locations.empty()) locations.emplace_back();
      if (locations.back().name.empty()) locations.back().name = short_name(symbol->name);
    }
    for (SourceLocation& location : locations) {
      const std::vector<std::string>& lines = lines_of(location.file);
      if (location.line == 0 || location.line > lines.size()) continue;
      const std::size_t index = start_of_call(lines, location.line - 1);
      location.line = static_cast<std::uint32_t>(index + 1);
      location.text = lines[index];
    }
    return locations;
  }

  /// Empty unless `path` is the user's own.
  const std::vector<std::string>& lines_of(const std::string& path) {
    const auto [entry, is_new] = sources_.try_emplace(path);
    std::error_code error;
    if (is_new && !is_runtime_source(path) && !is_installed_source(path) &&
        fs::is_regular_file(path, error)) {
      entry->second = read_source(path);
      if (fs::last_write_time(path, error) > built_) newer_.insert(path);
    }
    return entry->second;
  }

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> detached_;
  std::optional<DebugInfo> debug_info_;
  fs::file_time_type built_;
  std::set<std::string> newer_;
  std::unordered_map<Address, std::vector<SourceLocation>> answers_;
  std::unordered_map<std::string, std::vector<std::string>> sources_;
};

}  // namespace

struct Symbolizer::State {
  std::map<std::pair<std::string, std::string>, ModuleSymbols> modules;  ///< By path and build ID.

  /// The symbols that cover `address`, or null, and the address as it is in their file.
  std::pair<ModuleSymbols*, Address> around(const Trace& trace, Address address) {
    const auto module = std::ranges::find_if(trace.modules, [address](const Module& candidate) {
      return address >= candidate.begin && address < candidate.end;
    });
    if (module == trace.modules.end()) return {};
    return {&modules.try_emplace({module->path, module->build_id}, *module).first->second,
            address - module->bias};
  }
};

Symbolizer::Symbolizer() : state_(std::make_unique<State>()) {}
Symbolizer::~Symbolizer() = default;

std::string Symbolizer::origin_of(const Trace& trace, Address address, const std::string& function) {
  const auto [symbols, in_file] = state_->around(trace, address);
  return symbols != nullptr ? symbols->origin_of(in_file, function) : "";
}

void Symbolizer::resolve(Trace& trace) {
  std::erase_if(trace.notes, [&](const Note& note) {
    // One whose symbols are known has been through this before, perhaps on another machine.
    if (note.kind != NoteKind::coroutine || trace.symbols.contains(note.address)) return false;
    const auto [symbols, in_file] = state_->around(trace, note.address);
    if (symbols == nullptr || !symbols->is_in_coroutine(in_file)) return true;
    for (const Address store : trace.stack(note.stack))
      symbols->place_await(in_file + (store - note.address), in_file);
    return false;
  });
  std::set<std::string> doubtful;
  const auto add = [&](Address address) {
    if (trace.symbols.contains(address)) return;
    const auto [symbols, in_file] = state_->around(trace, address);
    if (symbols == nullptr) return;
    const std::vector<SourceLocation>& locations = symbols->at(in_file);
    if (!locations.empty()) trace.symbols.emplace(address, locations);
    for (const SourceLocation& location : locations) {
      if (symbols->is_newer(location.file)) doubtful.insert(location.file);
    }
  };
  for (const Site& site : trace.sites) add(site.code);
  for (const Stack& stack : trace.stacks) std::ranges::for_each(stack, add);
  for (const ObjectInfo& object : trace.objects) {
    if (object.kind != ObjectKind::task && object.kind != ObjectKind::descriptor) add(object.address);
  }
  for (const Note& note : trace.notes) add(note.address);
  if (doubtful.empty()) return;
  trace.notes.push_back(
      {.kind = NoteKind::remark,
       .text = fmt::format("{}{} newer than the program, so the source shown may not be what ran.",
                           fs::path(*doubtful.begin()).filename().native(),
                           doubtful.size() == 1 ? " is" : " and other files are")});
}

}  // namespace reweave::recorder
