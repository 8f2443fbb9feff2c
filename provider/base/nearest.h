// The word that a mistyped one was most likely meant to be.
#pragma once

#include <string>
#include <vector>

namespace hashgrove {

// Such as "; did you mean sign?", or empty if none is near. Case does not count.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& words);

}  // namespace hashgrove
