// Paths in settings.
#pragma once

#include <cstdint>
#include <string>

namespace hashgrove {

// A file is read from any directory, so a relative path in it would name many places.
enum class WrittenIn : uint8_t { file, process };

// Empty if this user has none.
std::string home_folder();

// With `~` as the home folder, and absolute. An empty one stays empty. Throws what is valid.
std::string resolve_path(const std::string& text, WrittenIn where);

}  // namespace hashgrove
