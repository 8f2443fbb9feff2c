// Compiled into each binary, with that binary's own place in the installation.

#include "provider/config/installation.h"

namespace hashgrove {

const char* library_folder_from_here() { return HASHGROVE_LIBRARY_FOLDER; }

}  // namespace hashgrove
