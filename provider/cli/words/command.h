// A command and its options as a table, from which both the parser and the help work.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace hashgrove::cli {

// Where an option's value goes, and so what it may be. A flag sets a bool. A list's option may be
// repeated, and the first value replaces the list's defaults.
using Target = std::variant<bool*, std::string*, std::optional<std::string>*,
                            std::optional<uint64_t>*, double*, std::vector<std::string>*>;

struct Option {
  const char* name = nullptr;   // with its dashes; null if it is only an operand
  const char* value = nullptr;  // what the help calls the value; null for a flag
  Target target;
  const char* help = "";
  const char* alias = nullptr;  // another spelling, with one dash
  bool operand = false;         // plain words fill such options, in the table's order
  bool required = false;
  bool not_empty = false;
  bool commas = false;  // they part a list's values
  std::vector<std::string_view> choices;
  std::pair<double, double> range;  // of a double
  const char* excludes = nullptr;   // another option's name

  bool is_list() const { return std::holds_alternative<std::vector<std::string>*>(target); }
  std::string label() const { return name != nullptr && !operand ? name : value; }
};

// `run` returns the exit status, or throws an Error. A group of subcommands has none.
struct Command {
  const char* name;
  const char* summary;
  const char* example;  // one or more lines
  std::vector<Option> options;
  int (*run)() = nullptr;
  std::vector<Command> subcommands;
};

}  // namespace hashgrove::cli
