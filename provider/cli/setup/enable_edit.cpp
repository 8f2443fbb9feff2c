#include "provider/cli/setup/enable_edit.h"

#include <openssl/conf.h>

#include <algorithm>
#include <sstream>

#include "provider/base/algorithm.h"
#include "provider/base/error.h"
#include "provider/base/handles.h"
#include "provider/config/config_file.h"

namespace hashgrove::cli {
namespace {

using Lines = std::vector<std::string>;
using Text = const std::string&;

constexpr std::string_view kMark = "  # by hashgrove enable";
constexpr const char* kAllPrograms = "openssl_conf";
constexpr const char* kTopLevel = "default";
constexpr const char* kAlgorithmModule = "alg_section";
constexpr const char* kQuery = "default_properties";
constexpr const char* kSpace = " \t\r";

// The last one is empty if the text ends with a line break.
Lines split_lines(Text text) {
  Lines lines(1);
  for (const char c : text) {
    if (c == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += c;
    }
  }
  return lines;
}

std::string join_lines(const Lines& lines) {
  std::string text;
  for (Text line : lines) text += line + '\n';
  if (!text.empty()) text.pop_back();
  return text;
}

char first_symbol(Text line) { return line[std::min(line.find_first_not_of(kSpace), line.size())]; }

bool is_ours(Text line) {
  return line.substr(0, line.find_last_not_of(kSpace) + 1).ends_with(kMark.substr(1));
}

// Where the first line starts.
size_t past_bom(Text text) { return text.starts_with("\xef\xbb\xbf") ? 3 : 0; }

// One of our headings stays while somebody else's values stand under it.
std::string remove_our_lines(Text text) {
  Lines kept;
  std::string heading;
  for (Text line : split_lines(text.substr(past_bom(text)))) {
    const char symbol = first_symbol(line);
    if (symbol == '[') heading = is_ours(line) ? line : "";
    if (is_ours(line)) continue;
    if (!heading.empty() && symbol != '#' && symbol != '\0')
      kept.push_back(std::exchange(heading, ""));
    kept.push_back(line);
  }
  return text.substr(0, past_bom(text)) + join_lines(kept);
}

// OpenSSL drops what follows the last dot, and takes the rest for the start of a module's name.
bool names_algorithm_module(Text name) {
  return std::string_view(kAlgorithmModule).starts_with(name.substr(0, name.rfind('.')));
}

bool has_clause_on(Text query, Text property) {
  std::istringstream clauses(lowercase(query));
  for (std::string clause; std::getline(clauses, clause, ',');) {
    clause.erase(0, clause.find_first_not_of("?- \t"));
    if (clause.substr(0, clause.find_first_of("=! \t")) == property) return true;
  }
  return false;
}

// A text as OpenSSL understands it, with what it includes.
class Sections {
 public:
  explicit Sections(Text text) : conf_(require(NCONF_new(nullptr), "reading openssl.cnf")) {
    const QuietErrors quiet;
    const Owned<BIO, BIO_free> source(require(
        BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), "reading openssl.cnf"));
    readable_ = NCONF_load_bio(conf_.get(), source.get(), &bad_line_) > 0;
  }

  bool readable() const { return readable_; }
  long bad_line() const { return bad_line_; }

  NamedValues values(Text section) const {
    return readable_ && !section.empty() ? config_section(conf_.get(), section.c_str())
                                         : NamedValues();
  }

  std::string value(Text section, Text name) const {
    const NamedValues all = values(section);
    const char* found = find_value(all, name);
    return found != nullptr ? found : "";
  }

  std::string providers(Text program) const {
    return value(value(kTopLevel, program), "providers");
  }

  bool has_query(Text section) const { return find_value(values(section), kQuery) != nullptr; }

  // Each query replaces the one before it. This is the name in `init` that leads to the last, if
  // any.
  std::string query_module(Text init) const {
    std::string last;
    for (const auto& [name, section] : values(init)) {
      if (names_algorithm_module(name) && has_query(section)) last = name;
    }
    return last;
  }

  // The name and the section under which a provider is listed, or empty ones.
  std::pair<std::string, std::string> entry(Text list, Text provider) const {
    for (const auto& [name, section] : values(list)) {
      const std::string identity = value(section, "identity");
      if ((identity.empty() ? name : identity) == provider) return {name, section};
    }
    return {};
  }

  bool activates(Text section) const {
    const std::string word = value(section, "activate");
    return !word.empty() && means_activated(word);
  }

 private:
  Owned<CONF, NCONF_free> conf_;
  long bad_line_ = 0;
  bool readable_ = false;
};

class Addition {
 public:
  explicit Addition(Text text)
      : base_text_(remove_our_lines(text)), old_(text), base_(base_text_) {}

  const Sections& old() const { return old_; }
  const Sections& base() const { return base_; }

  void set(Text section, Text name, Text value) {
    if (section != section_) add("[" + (section_ = section) + "]");
    add(name + " = " + quote_for_config(value));
  }

  // Ahead of all that the section has or will get.
  void set_first(Text section, Text name, Text value) {
    first_lines_ += section + "::" + name + " = " + value + std::string(kMark) + '\n';
  }

  // The section that `name` points to. If there is none, it points to a new one.
  std::string follow(Text section, Text name, Text usual) {
    std::string target = base_.value(section, name);
    if (!target.empty()) return target;
    target = old_.value(section, name);
    if (target.empty()) target = base_.values(usual).empty() ? usual : "hashgrove_" + usual;
    set(section, name, target);
    return target;
  }

  // Gives `program` a copy of what it has read so far, so that changes reach it alone.
  void separate(Text program) {
    std::string from = base_.value(kTopLevel, program);
    if (from.empty()) from = base_.value(kTopLevel, kAllPrograms);
    const std::string init = "hashgrove_" + program;
    const std::string prefix = init + "_";
    set(kTopLevel, program, init);
    NamedValues parts;
    for (const auto& [name, section] : base_.values(from)) {
      const bool changes = name == "providers" || names_algorithm_module(name);
      if (changes) parts.emplace_back(prefix + name, section);
      set(init, name, changes ? parts.back().first : section);
    }
    for (const auto& [copy, section] : parts) {
      for (const auto& [name, value] : base_.values(section)) set(copy, name, value);
    }
    base_ = Sections(result());
  }

  // OpenSSL loads it unasked only while no other provider is active.
  void activate_default(Text providers) {
    auto [name, section] = base_.entry(providers, "default");
    if (name.empty()) section = follow(providers, "default", "default_sect");
    if (!base_.activates(section)) set(section, "activate", "1");
  }

  std::string result() const {
    const size_t start = past_bom(base_text_);
    Lines lines = split_lines(base_text_.substr(start));
    lines.insert(lines.end() - (lines.back().empty() ? 1 : 0), added_.begin(), added_.end());
    return base_text_.substr(0, start) + first_lines_ + join_lines(lines);
  }

 private:
  void add(Text line) { added_.push_back(line + std::string(kMark)); }

  std::string base_text_;
  Sections old_;
  Sections base_;
  std::string first_lines_;
  Lines added_;
  std::string section_;
};

// A query that the file has is repeated after it, with our clauses. Otherwise ours comes first, so
// that it never replaces one that is written later, such as that of FIPS mode.
void prefer_us(Addition& addition, Text init, Text prefix) {
  const Sections& base = addition.base();
  std::string module = base.query_module(init);
  if (module.empty()) {
    // The file's query may stand in a section that only our earlier lines lead to.
    module = addition.old().query_module(init);
    if (!base.has_query(addition.old().value(init, module))) module.clear();
  }
  std::string section = "hashgrove_" + prefix + "query";
  if (module.empty()) {
    addition.set_first(init, std::string(kAlgorithmModule) + ".hashgrove", section);
  } else {
    section = addition.follow(init, module, section);
  }

  // A query can name one provider only, so the second clause holds where another has the first.
  const std::string given = base.value(section, kQuery);
  std::string query = given;
  for (const auto& [name, value] :
       NamedValues{{"provider", "hashgrove"}, {"hashgrove.preferred", "yes"}}) {
    if (!has_clause_on(given, name))
      query.append(query.empty() ? "?" : ",?").append(name).append("=").append(value);
  }
  if (query != given) addition.set(section, kQuery, query);
}

// Returns the provider's section.
std::string list_provider(Addition& addition, Text program, Text prefix) {
  const Sections& base = addition.base();
  const std::string init = addition.follow(kTopLevel, program, "openssl_init");
  const std::string providers = addition.follow(init, "providers", prefix + "provider_sect");
  if (base.activates(base.entry(providers, "fips").second) &&
      !base.activates(base.entry(providers, "default").second)) {
    throw Error(Reason::refused,
                "the configuration has the FIPS provider without the default one, which Hashgrove "
                "needs");
  }

  prefer_us(addition, init, prefix);

  std::string section = base.entry(providers, "hashgrove").second;
  if (section.empty()) addition.set(providers, "hashgrove", section = "hashgrove_sect");
  addition.activate_default(providers);
  return section;
}

}  // namespace

std::string with_hashgrove(Text text, Text program, Text module, const NamedValues& settings) {
  Addition addition(text);
  const Sections& base = addition.base();
  if (!base.readable()) {
    throw Error(Reason::invalid_setting, "the configuration has an error on line " +
                                             std::to_string(Sections(text).bad_line()));
  }
  std::string section;
  if (program.empty()) {
    if (!base.value(kTopLevel, "nginx").empty()) list_provider(addition, "nginx", "nginx_");
    section = list_provider(addition, kAllPrograms, "");
  } else {
    addition.separate(program);
    section = list_provider(addition, program, program + "_");
  }

  // With soft_load a module that has gone costs SLH-DSA, and not every program that uses OpenSSL.
  NamedValues values = {{"module", module}, {"activate", "1"}, {"soft_load", "1"}};
  for (const NamedValues& more : {settings, addition.old().values(section)}) {
    for (const auto& value : more) {
      if (find_value(values, value.first) == nullptr) values.push_back(value);
    }
  }
  std::ranges::sort(values);
  for (const auto& [name, value] : values) {
    if (base.value(section, name) != value) addition.set(section, name, value);
  }
  return addition.result();
}

std::string without_hashgrove(Text text) {
  Addition addition(text);
  // A provider that was activated since may depend on our lines, or on our activating the default.
  const Sections& old = addition.old();
  const std::string list = old.providers(kAllPrograms);
  const bool others = std::ranges::any_of(old.values(list), [&](const auto& entry) {
    return entry.first != "default" && entry.first != "hashgrove" && old.activates(entry.second);
  });
  if (others && old.activates(old.entry(list, "default").second)) {
    const std::string init = addition.follow(kTopLevel, kAllPrograms, "openssl_init");
    addition.activate_default(addition.follow(init, "providers", "provider_sect"));
  }
  return addition.result();
}

}  // namespace hashgrove::cli
