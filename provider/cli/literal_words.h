// CLI11 gives some values meanings of its own: it takes [a,b] for a list, {} for an empty one and
// ++ for a subcommand's end, and after --name= it takes the next word. So each value passes through
// it behind a mark, which is taken off again before the value is checked or used.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>
#include <span>

namespace hashgrove::cli {

class LiteralWords {
 public:
  static std::string unmarked(std::string word) {
    if (word.starts_with(kMark)) word.erase(0, 1);
    return word;
  }

  // For a list of users' own text. It keeps its marks until CLI11 has done with it.
  CLI::Option* add_list(CLI::App& app, const char* name, std::vector<std::string>& list,
                        const char* help) {
    return *lists_
                .insert(app.add_option_function<std::vector<std::string>>(
                    name,
                    [&list](const std::vector<std::string>& words) {
                      for (const std::string& word : words) list.push_back(unmarked(word));
                    },
                    help))
                .first;
  }

  // Once, when all the options have been added.
  void parse(CLI::App& top, std::span<char*> words) {
    unmark_values_of(top);
    std::vector<std::string> marked;
    const CLI::App* app = &top;
    bool options_ended = false;
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string word = words[i];
      if (options_ended || word.size() < 2 || word[0] != '-') {
        const auto named = app->get_subcommands(
            [&](const CLI::App* subcommand) { return subcommand->get_name() == word; });
        if (!named.empty()) app = named.front();
        marked.push_back(named.empty() ? kMark + word : word);
        continue;
      }
      options_ended = word == "--";
      if (options_ended) continue;
      const size_t equals = word.find('=');
      // OpenSSL spells it with one dash.
      const std::string name = word == "-passin" ? "--passin" : word.substr(0, equals);
      const CLI::Option* option = app->get_option_no_throw(name);
      const bool takes_value = option != nullptr && option->get_items_expected_max() != 0;
      marked.push_back(takes_value ? name : word);
      if (takes_value && equals != std::string::npos) {
        marked.push_back(kMark + word.substr(equals + 1));
      } else if (takes_value && i + 1 < words.size()) {
        marked.push_back(kMark + std::string(words[++i]));
      }
    }
    std::reverse(marked.begin(), marked.end());
    top.parse(marked);
  }

  static std::string without_marks(std::string message) {
    std::erase(message, kMark);
    return message;
  }

 private:
  static constexpr char kMark = '\1';

  void unmark_values_of(CLI::App& app) {
    for (CLI::Option* option : app.get_options()) {
      if (option->get_items_expected_max() != 0 && !lists_.contains(option))
        option->transform(unmarked);
    }
    for (CLI::App* subcommand : app.get_subcommands([](CLI::App*) { return true; }))
      unmark_values_of(*subcommand);
  }

  std::set<CLI::Option*> lists_;
};

}  // namespace hashgrove::cli
