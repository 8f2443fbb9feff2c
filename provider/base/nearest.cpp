#include "provider/base/nearest.h"

#include <algorithm>
#include <numeric>

#include "provider/base/algorithm.h"

namespace hashgrove {
namespace {

// A letter that is added, dropped or changed counts once, and so do two that are swapped.
size_t edits_between(const std::string& a, const std::string& b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> last = older;
  std::vector<size_t> row = older;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& words) {
  constexpr size_t kLongest = 80;
  if (typed.size() > kLongest) return "";
  const std::string wanted = lowercase(typed);
  const size_t letters = wanted.size() - std::min(wanted.find_first_not_of('-'), wanted.size());
  const size_t most = (letters + 2) / 3;
  size_t fewest = most + 1;
  std::string nearest;
  for (const std::string& word : words) {
    const std::string lower = lowercase(word);
    size_t edits = edits_between(wanted, lower);
    if (letters >= 3 && lower.find(wanted) != std::string::npos) edits = std::min(edits, most);
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = word;
  }
  return nearest.empty() ? "" : "; did you mean " + nearest + "?";
}

}  // namespace hashgrove
