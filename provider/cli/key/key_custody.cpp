// hashgrove key new, import, export and reference: the commands that write a key's file.

#include <algorithm>
#include <filesystem>

#include "provider/cli/common/files.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/common/interruption.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/progress.h"
#include "provider/cli/key/key_context.h"

namespace hashgrove::cli {
namespace {

constexpr size_t kMaxReferenceFileBytes = 4096;

Custody custody_of(const KeyOptions& options) {
  Custody custody{.wanted = [] { return !Uninterrupted::signal_waits(); }};
  if (options.label && options.label->size() > kMaxLabelBytes)
    throw Error(Reason::invalid_parameter, "a label has at most 64 bytes");
  const std::string name =
      is_stream(options.out) ? "" : std::filesystem::path(options.out).filename();
  custody.label = options.label.value_or(name.size() <= kMaxLabelBytes ? name : "");
  for (const auto& [texts, users] : {std::pair(&options.users, &custody.allowed),
                                     std::pair(&options.tls_users, &custody.allowed_for_tls)}) {
    for (const std::string& text : *texts) users->emplace_back(User::named(text)).check_exists();
  }
  return custody;
}

TallProgress shown_on(Progress& progress) {
  return [&progress](double done) {
    if (progress.due())
      progress.show(std::to_string(static_cast<int>(100 * done)) + "% of the key's tree is built");
    return !Uninterrupted::signal_waits();
  };
}

// Another reference can be written again, but anything else may be the only copy of a key.
void check_reference_output(const Inputs& inputs, const std::string& path) {
  inputs.check_output(path);
  check_writable(path);
  if (std::error_code absent; is_stream(path) || !std::filesystem::exists(path, absent)) return;
  const SecretBytes old = read_small_file(path, kMaxReferenceFileBytes);
  if (old.empty()) return;
  const std::string_view text(reinterpret_cast<const char*>(old.data()), old.size());
  const size_t block = text.find("-----BEGIN ");
  if (old.size() > kMaxReferenceFileBytes || block != text.rfind("-----BEGIN ") ||
      !is_reference(old)) {
    throw Error(Reason::invalid_parameter, path + " exists and is not a reference, so it stays");
  }
}

void write_reference(const Key& key, const std::string& path) {
  write_atomically(path, write_key_file(key, {KeyPart::private_key}));
}

void hand_out(const Key& key, const std::string& path) {
  const KeyReference& reference = *key.reference();
  try {
    write_reference(key, path);
  } catch (const Error& error) {
    throw Error(error.reason(), std::string(error.what()) +
                                    "; the key is in the store, and `hashgrove key reference " +
                                    short_id(reference.id()) + "` writes its reference");
  }
  if (!is_stream(path)) std::cout << short_id(reference.id()) << '\n' << std::flush;
}

// hash-sigs and pyhsslms keep NAME.pub beside NAME.prv.
std::string public_key_file(const KeyOptions& options) {
  if (!options.public_key.empty() || !options.key.ends_with(".prv")) return options.public_key;
  const std::string beside = std::filesystem::path(options.key).replace_extension(".pub");
  std::error_code absent;
  return std::filesystem::is_regular_file(beside, absent) ? beside : "";
}

void check_is_its(Bytes own, const std::optional<Key>& given, const std::string& file) {
  if (given && !own.empty() && !std::ranges::equal(own, given->public_key()))
    throw Error(Reason::key_mismatch, file + " has another public key");
}

Key for_prehash_signing(const AnyKey& any) {
  const Key* key = std::get_if<Key>(&any);
  if (key == nullptr || key->algorithm().tall())
    throw Error(Reason::invalid_parameter, "--prehash is for a key of FIPS 205");
  return Key::of_private({kSetCount + key->algorithm().index % kSetCount}, key->private_key());
}

void warn_of_the_old_copy(const KeyOptions& options, const ForeignKey& key) {
  std::cerr << "hashgrove: this key of " << key.maker << " goes on from index " << key.range.next
            << ". " << printable(options.key)
            << " and every copy of it must never sign again, or an index is used twice.\n";
  if (key.public_key.empty())
    std::cerr << "hashgrove: no public key was there to check it against; compare `hashgrove key "
                 "public` with yours before you sign\n";
}

}  // namespace

int run_key_new(const KeyOptions& options) {
  Progress progress;
  const NewKey key{.kind = KeyKind::named(options.algorithm),
                   .held = options.passout.empty(),
                   .custody = custody_of(options),
                   .progress = shown_on(progress)};
  KeyCommand context;
  const auto make = [&] {
    Key made = context.keyring().make(key);
    progress.hide();
    return made;
  };
  if (key.held) {
    check_reference_output(context.inputs(options), options.out);
    context.check_store_is_served();
    const Uninterrupted until_the_reference_is_written;
    hand_out(make(), options.out);
    return 0;
  }
  if (!options.tls_users.empty())
    throw Error(Reason::invalid_parameter, "--allow-tls is for a held key, and excludes --passout");
  context.inputs(options).check_output(options.out);
  KeyId id{};
  write_encrypted_key(options.out, options.passout, [&] {
    Key made = make();
    id = KeyReference(made.algorithm(), made.public_key()).id();
    return made;
  });
  if (!is_stream(options.out)) std::cout << short_id(id) << '\n';
  return 0;
}

int run_key_import(const KeyOptions& options) {
  const Custody custody = custody_of(options);
  KeyCommand context;
  check_reference_output(context.inputs(options), options.out);
  context.check_store_is_served();
  const std::string public_file = public_key_file(options);
  std::optional<Key> given;
  if (!public_file.empty()) given = read_public_key_argument(public_file, "", "");
  auto [key, was_encrypted] = read_key_to_import(options.key, options.passin, given);
  auto* foreign = std::get_if<ForeignKey>(&key);
  if (foreign == nullptr && std::get<Key>(key).is_held())
    throw Error(Reason::not_a_private_key, options.key + " is a reference, and has no secret");
  check_is_its(foreign != nullptr ? foreign->public_key : std::get<Key>(key).public_key(), given,
               public_file);
  if (foreign != nullptr && given)
    foreign->public_key.assign(given->public_key().begin(), given->public_key().end());
  if (options.prehash) key = for_prehash_signing(key);
  if (was_encrypted && !context.store().seals() && !options.unencrypted) {
    throw Error(Reason::invalid_parameter,
                options.key +
                    " is encrypted, and the store would keep it in the clear; seal the "
                    "store with `store_key`, or give --unencrypted");
  }
  const Uninterrupted until_the_reference_is_written;
  Progress progress;
  const Key held = std::visit(
      [&](const auto& any) { return context.keyring().import(any, custody, shown_on(progress)); },
      key);
  progress.hide();
  if (foreign != nullptr) warn_of_the_old_copy(options, *foreign);
  hand_out(held, options.out);
  if (context.store().describe_without_waiting(held.reference()->id()).needs_adopting)
    std::cerr
        << "hashgrove: the key may have signed elsewhere, so it waits for `hashgrove key adopt`\n";
  return 0;
}

int run_key_export(const KeyOptions& options) {
  KeyCommand context;
  const KeyId id = context.find(options);
  context.inputs(options).check_output(options.out);
  std::optional<IndexRange> range;
  write_encrypted_key(options.out, options.passout, [&] {
    Key key = context.keyring().export_key(id, options.take);
    if (key.tall_secret() != nullptr) range = key.tall_secret()->range;
    return key;
  });
  if (!range) return 0;
  std::cerr << "hashgrove: " << printable(options.out) << " has the indices " << range->first
            << " to " << range->end - 1
            << ", and must be imported in one store only. This store keeps "
            << context.store().describe(id).ranges.value().describe()
            << ". Back it up again: an older backup must be adopted with --end " << range->first
            << ".\n";
  return 0;
}

int run_key_reference(const KeyOptions& options) {
  KeyCommand context;
  const ListedKey key = context.store().describe_without_waiting(context.find(options));
  if (!key.record || key.deleted) context.store().load(key.id);
  if (!key.record.value().has_secret()) {
    throw Error(Reason::not_a_private_key, "the store only counts for the key " + short_id(key.id) +
                                               ", whose secret is in its encrypted file");
  }
  check_reference_output(context.inputs(options), options.out);
  write_reference(Key::of_reference(key.record->reference), options.out);
  return 0;
}

}  // namespace hashgrove::cli
