#include "provider/cli/words/parser.h"

#include <getopt.h>

#include <algorithm>
#include <charconv>

#include "provider/base/nearest.h"

namespace hashgrove::cli {
namespace {

using Words = std::vector<std::string>;

template <class Number>
bool read_number(const std::string& text, Number& number) {
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

std::string shortest(double number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number).ptr};
}

// Each way of storing an option's values.
struct Assignment {
  const Option& option;
  const Words& values;

  [[noreturn]] void refuse(const std::string& value, const std::string& wanted) const {
    throw UsageError(option.label() + ": '" + value + "' is not " + wanted);
  }

  void operator()(bool* flag) const { *flag = true; }
  void operator()(std::string* text) const { *text = values[0]; }
  void operator()(std::optional<std::string>* text) const { *text = values[0]; }
  void operator()(Words* list) const { *list = values; }
  void operator()(std::optional<uint64_t>* count) const {
    if (!read_number(values[0], count->emplace())) refuse(values[0], "a whole number");
  }
  void operator()(double* number) const {
    const auto [least, most] = option.range;
    if (read_number(values[0], *number) && *number >= least && *number <= most) return;
    refuse(values[0], "a number from " + shortest(least) + " to " + shortest(most));
  }

  void check_and_store() const {
    if (values.size() > 1 && option.value != nullptr && !option.is_list())
      throw UsageError(option.label() + " is given more than once");
    for (const std::string& value : values) {
      if (option.not_empty && value.empty()) throw UsageError(option.label() + ": it is empty");
      if (option.choices.empty() || std::ranges::count(option.choices, value) != 0) continue;
      std::string choices;
      for (const std::string_view choice : option.choices)
        choices.append(choices.empty() ? "" : ", ").append(choice);
      refuse(value, "one of " + choices +
                        did_you_mean(value, {option.choices.begin(), option.choices.end()}));
    }
    std::visit(*this, option.target);
  }
};

// The words of one command.
class WordReader {
 public:
  explicit WordReader(const Command& command)
      : options_(command.options),
        is_group_(!command.subcommands.empty()),
        has_operands_(std::ranges::any_of(options_, &Option::operand)),
        values_(options_.size()) {}

  // Returns the words from a subcommand's name on.
  std::span<char*> read(std::span<char*> words) {
    const std::vector<option> table = getopt_table();
    const int count = static_cast<int>(words.size());
    optind = 0;  // starts anew
    for (int at = 1;; at = optind) {
      // The leading signs keep the words in their order, and the messages ours.
      // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started
      const int code = getopt_long_only(count, words.data(), "-:h", table.data(), nullptr);
      if (code == -1) break;
      if (code != kPlainWord) {
        take_option(code, words[at]);
      } else if (is_group_) {
        return words.subspan(at);
      } else {
        take_plain(words[at]);
      }
    }
    const std::span<char*> rest = words.subspan(std::min(optind, count));  // those after --
    if (is_group_) return rest;
    operands_.insert(operands_.end(), rest.begin(), rest.end());
    // The shell may have put a file named --help among the others, and none would be done.
    if (wants_help_ && has_operands_ && count > 2)
      throw UsageError("--help stands alone, and a file of that name goes after --");
    return {};
  }

  bool wants_help() const { return wants_help_; }

  void store() {
    place_operands();
    for (size_t i = 0; i < options_.size(); ++i) {
      const Option& option = options_[i];
      if (values_[i].empty()) {
        if (option.required) throw UsageError(option.label() + " is required");
      } else if (option.excludes != nullptr && was_given(option.excludes)) {
        throw UsageError(option.label() + " excludes " + option.excludes);
      } else {
        Assignment{option, values_[i]}.check_and_store();
      }
    }
  }

 private:
  static constexpr int kPlainWord = 1;
  static constexpr int kFirstOption = 256;  // above the codes of short options

  std::vector<option> getopt_table() const {
    std::vector<option> table = {{"help", no_argument, nullptr, 'h'}};
    for (size_t i = 0; i < options_.size(); ++i) {
      if (options_[i].name == nullptr) continue;
      table.push_back({options_[i].name + 2,
                       options_[i].value != nullptr ? required_argument : no_argument, nullptr,
                       kFirstOption + static_cast<int>(i)});
    }
    table.push_back({});
    return table;
  }

  // getopt would take abbreviations, which a later option breaks and a file's name may resemble.
  void take_option(int code, const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    const auto is = [&](const char* spelling) { return spelling != nullptr && name == spelling; };
    const bool failed = code == '?' || code == ':';
    const size_t index = (failed ? optopt : code) - kFirstOption;
    open_list_.reset();
    if (word == "--help" || word == "-h") {
      wants_help_ = true;
    } else if (index >= options_.size() ||
               !(is(options_[index].name) || is(options_[index].alias))) {
      Words names = {"--help"};
      for (const Option& option : options_) {
        if (option.name != nullptr) names.emplace_back(option.name);
      }
      throw UsageError("there is no option '" + name + "'" + did_you_mean(name, names));
    } else if (failed) {
      throw UsageError(name + (code == ':' ? " needs a value" : " takes no value"));
    } else {
      add(index, optarg != nullptr ? optarg : "");
      if (options_[index].is_list() && !has_operands_) open_list_ = index;
    }
  }

  void take_plain(const std::string& word) {
    if (open_list_) return add(*open_list_, word);
    operands_.push_back(word);
  }

  void add(size_t index, const std::string& word) {
    Words& values = values_[index];
    const size_t before = values.size();
    for (size_t start = 0; options_[index].commas && start < word.size();) {
      const size_t end = std::min(word.find(',', start), word.size());
      if (end > start) values.push_back(word.substr(start, end - start));
      start = end + 1;
    }
    if (values.size() == before) values.push_back(word);
  }

  void place_operands() {
    size_t index = 0;
    const auto has_room = [&] {
      return options_[index].operand && (options_[index].is_list() || values_[index].empty());
    };
    for (const std::string& word : operands_) {
      while (index < options_.size() && !has_room()) ++index;
      if (index == options_.size()) throw UsageError("'" + word + "' was not expected");
      add(index, word);
    }
  }

  bool was_given(std::string_view name) const {
    for (size_t i = 0; i < options_.size(); ++i) {
      if (!values_[i].empty() && options_[i].label() == name) return true;
    }
    return false;
  }

  const std::vector<Option>& options_;
  bool is_group_;
  bool has_operands_;
  std::vector<Words> values_;  // of each option
  Words operands_;
  std::optional<size_t> open_list_;  // as in --allow alice bob, where no operand can be meant
  bool wants_help_ = false;
};

// It may belong to a group, as in `hashgrove list`.
std::string nearest_command(const Command& group, const std::string& name) {
  Words names;
  for (const Command& command : group.subcommands) {
    names.emplace_back(command.name);
    if (std::ranges::count(command.subcommands, name, &Command::name) != 0)
      return "; did you mean " + names.back() + " " + name + "?";
  }
  return did_you_mean(name, names);
}

}  // namespace

void Invocation::parse(std::span<char*> words) {
  for (;;) {
    WordReader reader(*command);
    words = reader.read(words);
    wants_help = reader.wants_help();
    if (wants_help) return;
    reader.store();
    if (words.empty()) return;
    const std::string name = words[0];
    const auto named = std::ranges::find(command->subcommands, name, &Command::name);
    if (named == command->subcommands.end())
      throw UsageError("there is no command '" + name + "'" + nearest_command(*command, name));
    command = &*named;
    path += " " + name;
  }
}

}  // namespace hashgrove::cli
