#include "runtime/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "backend/compiler/choose.h"
#include "runtime/threads.h"

namespace tare {
namespace {

// Takes the digits off the front of `text`.
std::optional<uint64_t> TakeNumber(std::string_view& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

std::string Capitals(std::string_view text) {
  std::string capitals(text);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return capitals;
}

// How far a unit such as "M", "MB" or "MiB" shifts a count of bytes. Each is a power of 1024.
std::optional<size_t> ShiftOfUnit(std::string_view unit) {
  constexpr std::string_view kPrefixes = "KMGTPE";
  if (unit.empty() || unit == "B") return 0;
  const size_t place = kPrefixes.find(unit[0]);
  const std::string_view rest = unit.substr(1);
  const bool is_known = place != std::string_view::npos && (rest.empty() || rest == "B" || rest == "I" || rest == "IB");
  return is_known ? std::optional(10 * (place + 1)) : std::nullopt;
}

Status ParseSize(std::string_view text, uint64_t& bytes) {
  const std::optional<uint64_t> count = TakeNumber(text);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::optional<size_t> shift = ShiftOfUnit(Capitals(text));
  if (!count || !shift || *count > UINT64_MAX >> *shift) return BadArgument("a size, such as 4096, 500M or 2G");
  bytes = *count << *shift;
  return {};
}

Status ParseSwitch(std::string_view text, bool& is_on) {
  const std::string word = Capitals(text);
  if (word != "1" && word != "TRUE" && word != "0" && word != "FALSE") return BadArgument("1, true, 0 or false");
  is_on = word == "1" || word == "TRUE";
  return {};
}

Status ParseThreads(std::string_view text, size_t& threads) {
  const std::optional<uint64_t> count = TakeNumber(text);
  if (!count || !text.empty() || *count > kMaxThreads) return BadArgument("a number from 0 to ", kMaxThreads);
  threads = *count;
  return {};
}

Status ParseEngine(std::string_view text, tare_engine& engine) {
  const std::optional<EngineChoice> choice = ParseEngineChoice(text);
  if (!choice) return BadArgument("auto, xnnpack or native");
  engine = static_cast<tare_engine>(*choice);
  return {};
}

Status ParsePath(const char* text, tare_file& file) {
  file = *text != '\0' ? tare_path(text) : tare_file{};
  return {};
}

std::string_view PathOf(const tare_file& file) {
  return file.kind == TARE_FILE_PATH ? static_cast<const char*>(file.pointer) : "";
}

// A parser fails with what the text must be. This adds what it was.
Status Quoting(std::string_view text, const Status& parsed) {
  return parsed.ok() ? parsed : BadArgument("'", text, "' must be ", parsed.message());
}

struct OptionRow {
  tare_option_info info;
  Status (*parse)(const char* text, OptionSet& into);
  TypedOption (*get)(const OptionSet& from);
};

constexpr OptionRow kOptionRows[] = {
    {{"cache", "PATH", "The weight cache file"},
     [](const char* text, OptionSet& into) { return ParsePath(text, into.context.cache); },
     [](const OptionSet& from) -> TypedOption { return PathOf(from.context.cache); }},
    {{"cache_max_bytes", "SIZE", "Evict to keep the cache below this, such as 500M; 0 for no cap"},
     [](const char* text, OptionSet& into) { return ParseSize(text, into.context.cache_max_bytes); },
     [](const OptionSet& from) -> TypedOption { return from.context.cache_max_bytes; }},
    {{"skip_checksums", nullptr, "Skip the checksums of cached weights"},
     [](const char* text, OptionSet& into) { return ParseSwitch(text, into.context.skip_checksums); },
     [](const OptionSet& from) -> TypedOption { return from.context.skip_checksums; }},
    {{"threads", "N", "Threads to use, the caller's included; 0 for one on each performance core"},
     [](const char* text, OptionSet& into) { return ParseThreads(text, into.context.threads); },
     [](const OptionSet& from) -> TypedOption { return uint64_t{from.context.threads}; }},
    {{"engine", "NAME", "What runs the operators: auto, xnnpack or native"},
     [](const char* text, OptionSet& into) { return ParseEngine(text, into.session.engine); },
     [](const OptionSet& from) -> TypedOption { return ToString(static_cast<EngineChoice>(from.session.engine)); }},
    {{"max_run_bytes", "SIZE", "Refuse shapes that need more working memory than this; 0 for 16G"},
     [](const char* text, OptionSet& into) { return ParseSize(text, into.session.max_run_bytes); },
     [](const OptionSet& from) -> TypedOption { return from.session.max_run_bytes; }},
};

const OptionRow* FindRow(std::string_view name) {
  const auto* row = std::ranges::find(kOptionRows, name, [](const OptionRow& other) { return other.info.name; });
  return row != std::end(kOptionRows) ? row : nullptr;
}

}  // namespace

const tare_option_info* OptionAt(size_t index) {
  return index < std::size(kOptionRows) ? &kOptionRows[index].info : nullptr;
}

const tare_option_info* FindOption(std::string_view name) {
  const OptionRow* row = FindRow(name);
  return row != nullptr ? &row->info : nullptr;
}

TypedOption GetOption(const OptionSet& options, const tare_option_info& option) {
  return FindRow(option.name)->get(options);
}

Status SetOption(OptionSet& options, std::string_view name, const char* value) {
  std::vector<std::string_view> names;
  for (const OptionRow& row : kOptionRows) {
    if (names.emplace_back(row.info.name) == name) return Quoting(value, row.parse(value, options));
  }
  return BadArgument("there is no such option; there are: ", Join(names));
}

Status SetOptionsFromEnvironment(OptionSet& options) {
  for (const OptionRow& row : kOptionRows) {
    const std::string variable = "TARE_" + Capitals(row.info.name);
    const char* value = std::getenv(variable.c_str());
    if (value != nullptr && *value != '\0') TARE_TRY(SetOption(options, row.info.name, value).In(variable));
  }
  return {};
}

Result<uint64_t> ReadSize(std::string_view text) {
  uint64_t bytes = 0;
  TARE_TRY(Quoting(text, ParseSize(text, bytes)));
  return bytes;
}

Result<bool> ReadSwitch(std::string_view text) {
  bool is_on = false;
  TARE_TRY(Quoting(text, ParseSwitch(text, is_on)));
  return is_on;
}

uint64_t CapOrUnlimited(uint64_t max_bytes) { return max_bytes != 0 ? max_bytes : cache::kUnlimited; }

CacheOptions CacheOptionsFrom(const tare_context_options& options) {
  return {.max_bytes = CapOrUnlimited(options.cache_max_bytes),
          .verify_weights = !options.skip_checksums,
          .create = (options.flags & TARE_OPEN_EXISTING_CACHE) == 0,
          .create_on_demand = (options.flags & TARE_CREATE_CACHE_ON_DEMAND) != 0};
}

CompileOptions CompileOptionsFrom(const tare_session_options& options) {
  CompileOptions compile{.pick_engine = PickEngine(static_cast<EngineChoice>(options.engine)),
                         .profile = options.profile};
  if (options.max_run_bytes != 0) compile.max_run_bytes = options.max_run_bytes;
  if (options.progress != nullptr) compile.progress = std::bind_front(options.progress, options.progress_user);
  return compile;
}

}  // namespace tare
