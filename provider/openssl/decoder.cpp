// DER to keys. The default provider's decoders have already removed PEM and encryption.

#include <openssl/buffer.h>
#include <openssl/core_names.h>
#include <openssl/core_object.h>

#include <algorithm>

#include "provider/keys/pem_block.h"
#include "provider/openssl/key_object.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

// A decoder has no state, so the provider's context serves as its own.
void* new_decoder(void* provctx) { return provctx; }
void free_decoder(void*) {}

template <bool Private>
int decodes(void*, int selection) {
  if (selection == 0) return 1;
  if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0) return Private;
  return !Private && (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0;
}

// No key of ours is near this size, even with attributes.
constexpr size_t kMaxEncodedKeyBytes = 64 << 10;

// It is wiped, but keeps out of the secure heap, where a long key would not fit.
using Buffer = Owned<BUF_MEM, BUF_MEM_free>;

Buffer new_buffer() { return Buffer(require(BUF_MEM_new(), "reading a key")); }

std::span<uint8_t> resize(const Buffer& buffer, size_t size) {
  if (size > kMaxEncodedKeyBytes)
    throw Error(Reason::invalid_key, "its encoding is longer than 64 KiB");
  if (BUF_MEM_grow_clean(buffer.get(), size) != size) throw std::bad_alloc();
  return {reinterpret_cast<uint8_t*>(buffer->data), size};
}

// One encoding. No byte after it is read, since OpenSSL goes on from there.
class Input {
 public:
  Input(const ProviderContext& provider, OSSL_CORE_BIO* in)
      : provider_(provider), in_(in), bytes_(start_.data(), provider.read(in, start_)) {}
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  std::optional<Algorithm> announced(KeyPart part) const {
    return announced_algorithm(part, bytes_);
  }

  // As much of it as there is.
  Bytes whole() {
    size_t end = 0;
    size_t open = 0;  // elements of indefinite length that have not ended
    do {
      if (!read_to(end + 2)) break;
      const uint8_t length = bytes_[end + 1];
      if (length > 0x80 && !read_to(end + 2 + (length & 0x7f))) break;
      const BerHeader header = *BerHeader::parse(bytes_.subspan(end));
      end += header.size + header.content.value_or(0);
      if (!header.content) ++open;
      if (header.identifier == V_ASN1_EOC) --open;
    } while (read_to(end) && open != 0);
    return bytes_;
  }

 private:
  bool read_to(size_t size) {
    const size_t known = bytes_.size();
    if (size <= known) return true;
    const bool first = !buffer_;
    if (first) buffer_ = new_buffer();
    const std::span<uint8_t> room = resize(buffer_, size);
    if (first) std::ranges::copy(bytes_, room.begin());
    bytes_ = room.first(known + provider_.read(in_, room.subspan(known)));
    return bytes_.size() == size;
  }

  const ProviderContext& provider_;
  OSSL_CORE_BIO* in_;
  Wiped<std::array<uint8_t, kIdentifyingBytes>> start_{};
  Buffer buffer_;
  Bytes bytes_;
};

Key parse_key(ProviderContext& provider, Algorithm algorithm, KeyPart part, Bytes encoding) {
  if (part == KeyPart::public_key) return parse_key_info(algorithm, part, encoding);
  // A server then finds a wrong setting as it starts, and not at each handshake.
  Keyring& keyring = provider.runtime().keyring();
  Key key = parse_key_info(algorithm, part, encoding);
  keyring.preload(key);
  return key;
}

// Returning 1 without calling back passes the input on to the next decoder.
int decode(ProviderContext& provider, Algorithm algorithm, KeyPart part, OSSL_CORE_BIO* in,
           OSSL_CALLBACK* callback, void* argument) {
  return provider.guard([&] {
    Input input(provider, in);
    if (input.announced(part) != algorithm) return 1;
    auto key = std::make_unique<KeyObject>(
        KeyObject{provider, algorithm, parse_key(provider, algorithm, part, input.whole())});
    int type = OSSL_OBJECT_PKEY;
    const std::string name = algorithm.name();
    KeyObject* reference = key.release();
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &type),
        text_param(OSSL_OBJECT_PARAM_DATA_TYPE, name.c_str()),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE,
                                          static_cast<void*>(&reference), sizeof(KeyObject*)),
        OSSL_PARAM_END};
    const int result = callback(params, argument);
    key.reset(reference);
    return result;
  });
}

template <KeyPart Part>
struct Decoders {
  template <size_t Index>
  struct For {
    static int call(void* provctx, OSSL_CORE_BIO* in, int, OSSL_CALLBACK* callback, void* argument,
                    OSSL_PASSPHRASE_CALLBACK*, void*) {
      return decode(ProviderContext::from(provctx), {Index}, Part, in, callback, argument);
    }
  };
};

void screen_der(ProviderContext& provider, OSSL_CORE_BIO* in) {
  Input input(provider, in);
  for (const KeyPart part : {KeyPart::private_key, KeyPart::public_key}) {
    if (const std::optional<Algorithm> algorithm = input.announced(part)) {
      parse_key(provider, *algorithm, part, input.whole());
      return;
    }
  }
}

// The core's input, as lines for this module's libcrypto.
struct CoreLines {
  const ProviderContext& provider;
  OSSL_CORE_BIO* in;
  size_t bytes = 0;
  bool blank = true;

  static int next(BIO* bio, char* buffer, int room) {
    auto& lines = *static_cast<CoreLines*>(BIO_get_data(bio));
    const std::string_view line =
        lines.provider.read_line(lines.in, {buffer, static_cast<size_t>(room)});
    lines.bytes += line.size();
    lines.blank = lines.blank && line.find_first_not_of(" \t\r\n") == std::string_view::npos;
    return static_cast<int>(line.size());
  }
};

// It reads as far as OpenSSL's own PEM decoder does, and leaves a damaged block to that.
void screen_pem(ProviderContext& provider, OSSL_CORE_BIO* in) {
  const QuietErrors quiet;
  const Owned<BIO_METHOD, BIO_meth_free> method(
      require(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "the core's input"), "reading a key"));
  BIO_meth_set_gets(method.get(), CoreLines::next);
  CoreLines lines{provider, in};
  const Owned<BIO, BIO_free> input(require(BIO_new(method.get()), "reading a key"));
  BIO_set_data(input.get(), &lines);
  const PemBlock block(input.get(), false);
  // OSSL_STORE reads the rest of a blank file again for every few bytes of it, unless it is
  // stopped.
  constexpr size_t kLongBlank = 4096;
  if (lines.blank && lines.bytes > kLongBlank)
    throw Error(Reason::invalid_key, "there is only white space");
  if (block.label() != PEM_STRING_PKCS8INF && block.label() != PEM_STRING_PUBLIC) return;
  const KeyPart part =
      block.label() == PEM_STRING_PUBLIC ? KeyPart::public_key : KeyPart::private_key;
  if (const std::optional<Algorithm> algorithm = announced_algorithm(part, block.der()))
    parse_key(provider, *algorithm, part, block.der());
}

// OSSL_STORE, through which the openssl command reads keys, discards the errors of key decoders. It
// keeps those of decoders that give DER, so these stop a malformed key of ours and pass all else
// on.
template <auto Screen>
int screen(void* provctx, OSSL_CORE_BIO* in, int, OSSL_CALLBACK*, void*, OSSL_PASSPHRASE_CALLBACK*,
           void*) {
  ProviderContext& provider = ProviderContext::from(provctx);
  return provider.guard([&] {
    Screen(provider, in);
    return 1;
  });
}

// For when another provider is to manage the key.
int export_object(void*, const void* reference, size_t size, OSSL_CALLBACK* callback,
                  void* argument) {
  if (size != sizeof(KeyObject*)) return 0;
  return export_key(*static_cast<KeyObject* const*>(reference), OSSL_KEYMGMT_SELECT_KEYPAIR,
                    callback, argument);
}

}  // namespace

Dispatch screening_dispatch(bool pem) {
  return {entry<OSSL_FUNC_decoder_newctx_fn>(OSSL_FUNC_DECODER_NEWCTX, new_decoder),
          entry<OSSL_FUNC_decoder_freectx_fn>(OSSL_FUNC_DECODER_FREECTX, free_decoder),
          entry<OSSL_FUNC_decoder_decode_fn>(OSSL_FUNC_DECODER_DECODE,
                                             pem ? screen<screen_pem> : screen<screen_der>)};
}

Dispatch decoder_dispatch(Algorithm algorithm, Structure structure) {
  const bool is_private = structure == Structure::private_key;
  return {
      entry<OSSL_FUNC_decoder_newctx_fn>(OSSL_FUNC_DECODER_NEWCTX, new_decoder),
      entry<OSSL_FUNC_decoder_freectx_fn>(OSSL_FUNC_DECODER_FREECTX, free_decoder),
      entry<OSSL_FUNC_decoder_does_selection_fn>(OSSL_FUNC_DECODER_DOES_SELECTION,
                                                 is_private ? decodes<true> : decodes<false>),
      entry<OSSL_FUNC_decoder_decode_fn>(
          OSSL_FUNC_DECODER_DECODE, is_private
                                        ? bound_to<Decoders<KeyPart::private_key>::For>(algorithm)
                                        : bound_to<Decoders<KeyPart::public_key>::For>(algorithm)),
      entry<OSSL_FUNC_decoder_export_object_fn>(OSSL_FUNC_DECODER_EXPORT_OBJECT, export_object)};
}

}  // namespace hashgrove::provider
