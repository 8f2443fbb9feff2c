// Finding the other parts of this installation, wherever it was moved.
#pragma once

#include <string>

namespace hashgrove {

// The way from the calling binary's folder to the library folder. Each binary defines it.
const char* library_folder_from_here();

// `relative` is a path within the library folder. Empty if the file is not there.
std::string find_installed(const std::string& relative);

inline constexpr const char* kProviderModule = "ossl-modules/hashgrove.so";
inline constexpr const char* kCudaModule = "hashgrove/hashgrove-cuda.so";

}  // namespace hashgrove
