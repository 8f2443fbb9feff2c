// Loading the modules that keep a large library out of the programs that do not need it.
#pragma once

#include <dlfcn.h>

#include "provider/base/error.h"
#include "provider/config/installation.h"

namespace hashgrove {

// The table that hashgrove-NAME.so exports as hashgrove_NAME_module. It stays loaded.
template <class Module>
const Module& load_module(const std::string& name) {
  const std::string file = "hashgrove/hashgrove-" + name + ".so";
  const std::string path = find_installed(file);
  if (path.empty())
    throw Error(Reason::system_failed,
                file + " is missing from this installation's library folder");
  void* library = dlopen(path.c_str(), RTLD_NOW);
  const void* module =
      library != nullptr ? dlsym(library, ("hashgrove_" + name + "_module").c_str()) : nullptr;
  if (module == nullptr) throw Error(Reason::system_failed, dlerror());
  return *static_cast<const Module*>(module);
}

}  // namespace hashgrove
