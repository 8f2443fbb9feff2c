#include "provider/etcd/local_folder.h"

#include <fcntl.h>

#include <filesystem>

#include "provider/etcd/layout.h"
#include "provider/keys/fields.h"
#include "provider/store/placement.h"

namespace hashgrove::etcd {
namespace {

constexpr const char* kPositionFile = "position";

}  // namespace

LocalFolder::LocalFolder(const std::string& format) : path_(default_store_folder()) {
  if (path_.empty())
    throw Error(Reason::invalid_setting, "a store in etcd needs a home folder, or XDG_STATE_HOME");
  path_ =
      std::filesystem::path(path_).replace_filename("etcd-" + short_id(sha256({bytes_of(format)})));
}

SecureBytes LocalFolder::read(const std::string& name) const {
  const StoreFolder folder = open();
  const Descriptor file = folder.open(name, O_RDONLY);
  if (!file) return {};
  return folder.read(file, name, [](Bytes all) { return SecureBytes(all.begin(), all.end()); });
}

Position LocalFolder::position() const {
  const SecureBytes contents = read(kPositionFile);
  if (contents.size() != sizeof(Position)) return {};
  FieldReader reader{contents, Reason::bad_key_store, ""};
  return {reader.number(8), reader.number(8)};
}

Ranges LocalFolder::ranges(const KeyId& count_id) const {
  const SecureBytes contents = read(count_file(count_id));
  if (contents.empty()) return {};
  const Entry entry{{contents.begin(), contents.end()}, 1};
  return if_sound([&] { return SharedRanges::in(entry, count_id, 0).ranges; }).value_or(Ranges());
}

std::vector<KeyId> LocalFolder::count_ids() const {
  std::vector<KeyId> ids;
  for (const std::string& name : names_in(open().descriptor(), path_)) {
    const std::optional<KeyId> id = key_id_from_hex(name.substr(0, name.find('.')));
    if (id && name == count_file(*id)) ids.push_back(*id);
  }
  return ids;
}

void LocalFolder::note(Position position) const {
  const StoreFolder folder = open();
  const StoreFolder::Change change(folder);
  if (position <= this->position()) return;
  FieldWriter writer;
  writer.number(position.generation, 8);
  writer.number(position.revision, 8);
  change.put(kPositionFile, writer.out);
  change.commit();
}

void LocalFolder::note(const KeyId& count_id, const Ranges& ranges) const {
  const StoreFolder folder = open();
  const StoreFolder::Change change(folder);
  SharedRanges known{this->ranges(count_id)};
  if (!known.absorb(ranges)) return;
  change.put(count_file(count_id), known.encode(count_id, 0));
  change.commit();
}

}  // namespace hashgrove::etcd
