#include "provider/store/key_store.h"

#include "provider/store/folder_store.h"

namespace hashgrove {
namespace {

StoreOpener etcd_opener = nullptr;

}  // namespace

// Without an opener, a folder of that name refuses each use and says why.
KeyStorePointer open_key_store(const Settings& settings, OSSL_LIB_CTX* library) {
  if (names_etcd(settings.keys) && etcd_opener != nullptr) return etcd_opener(settings, library);
  return std::make_shared<FolderStore>(settings, library);
}

void open_etcd_with(StoreOpener opener) { etcd_opener = opener; }

}  // namespace hashgrove
