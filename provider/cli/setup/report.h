// Sections of named rows, printed as they come or in the end as JSON.
#pragma once

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "provider/base/algorithm.h"
#include "provider/cli/common/printable.h"
#include "provider/cli/common/text.h"

namespace hashgrove::cli {

class Report {
 public:
  explicit Report(bool json) : json_(json) {}

  // A line for people, and a field for programs.
  void line(const std::string& text, const char* name, const nlohmann::ordered_json& value) {
    if (!json_ && !text.empty()) std::cout << text << '\n';
    all_[name] = value;
  }

  void section(const std::string& title) {
    section_ = field_name(title);
    line(title, section_.c_str(), nlohmann::ordered_json::object());
  }
  // The rows that follow belong to no section.
  void end_section() { section_.clear(); }

  void row(const std::string& label, const std::string& value) {
    (section_.empty() ? all_ : all_[section_])[field_name(label)] =
        value.empty() ? nullptr : nlohmann::ordered_json(value);
    if (json_) return;
    std::cout << "  " << std::left << std::setw(16) << label
              << (value.empty() ? "(not set)" : printable(value)) << '\n';
  }

  void finish() const {
    if (json_) print_json(all_);
  }

 private:
  static std::string field_name(const std::string& label) {
    std::string name = lowercase(label);
    std::ranges::replace_if(
        name, [](char c) { return c == ' ' || c == '-'; }, '_');
    return name;
  }

  const bool json_;
  nlohmann::ordered_json all_;
  std::string section_;
};

}  // namespace hashgrove::cli
