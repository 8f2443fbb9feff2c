#include "provider/cli/words/help.h"

#include <sstream>
#include <utility>

namespace hashgrove::cli {
namespace {

constexpr size_t kHelpColumn = 26;
constexpr size_t kHelpWidth = 80;

std::string help_row(const std::string& left, const std::string& right) {
  std::string text;
  std::string line = "  " + left;
  const auto end_line = [&] { text += std::exchange(line, "") + '\n'; };
  if (line.size() + 2 > kHelpColumn) end_line();
  std::istringstream words(right);
  for (std::string word; words >> word;) {
    if (line.size() + 1 + word.size() > kHelpWidth) end_line();
    line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
    line += word;
  }
  end_line();
  return text;
}

template <class List>
std::string with_commas(const List& list) {
  std::string text;
  for (const auto& item : list) text.append(text.empty() ? "" : ",").append(item);
  return text;
}

std::string help_for(const Option& option) {
  std::ostringstream text;
  text << option.help;
  if (!option.choices.empty()) text << " (of " << with_commas(option.choices) << ')';
  if (const auto* number = std::get_if<double*>(&option.target); number && **number != 0)
    text << " [" << **number << ']';
  if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    if (!(*list)->empty()) text << " [" << with_commas(**list) << ']';
  }
  return text.str();
}

std::string value_of(const Option& option) {
  return std::string(option.value) + (option.is_list() ? "..." : "");
}

std::string spelling_of(const Option& option) {
  if (option.value == nullptr) return option.name;
  if (option.name == nullptr) return value_of(option);
  return (option.operand ? "[" + std::string(option.name) + "]" : option.name) + " " +
         value_of(option);
}

std::string usage_of(const Command& command) {
  std::string text;
  for (const Option& option : command.options) {
    if (option.required && !option.operand) text += " " + spelling_of(option);
  }
  text += " [OPTIONS]";
  for (const Option& option : command.options) {
    if (option.operand)
      text += option.required ? " " + value_of(option) : " [" + value_of(option) + "]";
  }
  return text + (command.subcommands.empty() ? "" : " SUBCOMMAND");
}

}  // namespace

std::string help_text(const Command& command, const std::string& path) {
  std::string text =
      std::string(command.summary) + "\nUsage: " + path + usage_of(command) + "\n\nOptions:\n";
  for (const Option& option : command.options)
    text += help_row(spelling_of(option), help_for(option));
  text += help_row("-h, --help", "Print this help");
  if (!command.subcommands.empty()) text += "\nSubcommands:\n";
  for (const Command& subcommand : command.subcommands)
    text += help_row(subcommand.name, subcommand.summary);
  text += "\nExample:\n";
  std::istringstream lines(command.example);
  for (std::string line; std::getline(lines, line);) text += "  " + line + '\n';
  return text;
}

}  // namespace hashgrove::cli
