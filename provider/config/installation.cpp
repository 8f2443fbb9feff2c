#include "provider/config/installation.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace hashgrove {
namespace {

namespace fs = std::filesystem;

// Resolved as this code loads, because the host may change its folder later.
const fs::path* const kOwnFolder = []() noexcept -> const fs::path* {
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&find_installed), &info, reinterpret_cast<void**>(&map),
              RTLD_DL_LINKMAP) == 0) {
    return nullptr;
  }
  try {
    return new fs::path(
        fs::canonical(*map->l_name == '\0' ? "/proc/self/exe" : map->l_name).parent_path());
  } catch (const std::exception&) {
    return nullptr;
  }
}();

}  // namespace

std::string find_installed(const std::string& relative) {
  if (kOwnFolder == nullptr) return "";
  std::error_code ignored;
  const fs::path path = fs::canonical(*kOwnFolder / library_folder_from_here() / relative, ignored);
  return path.string();
}

}  // namespace hashgrove
