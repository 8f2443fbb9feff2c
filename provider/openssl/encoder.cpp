// Keys to DER, PEM and text.

#include <openssl/core_names.h>
#include <openssl/pem.h>

#include "provider/openssl/key_object.h"
#include "provider/openssl/operations.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

struct Encoder {
  ProviderContext& provider;
  Structure structure;
  bool pem;
  bool must_encrypt = false;  // even if the cipher could not be fetched
  Owned<EVP_CIPHER, EVP_CIPHER_free> cipher = nullptr;
};

struct PassphraseSource {
  OSSL_PASSPHRASE_CALLBACK* callback;
  void* argument;
};

template <Structure Kind, bool Pem>
void* new_encoder(void* provctx) {
  ProviderContext& provider = ProviderContext::from(provctx);
  return provider.guard([&] { return new Encoder{provider, Kind, Pem}; });
}

template <Structure Kind>
int encodes(void*, int selection) {
  if (selection == 0 || Kind == Structure::text) return 1;
  if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0) return Kind != Structure::public_key;
  return Kind == Structure::public_key && (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) != 0;
}

int set_encoder_params(void* context, const OSSL_PARAM params[]) {
  auto& encoder = *static_cast<Encoder*>(context);
  return encoder.provider.guard([&] {
    const std::optional<std::string> name = find_text(params, OSSL_ENCODER_PARAM_CIPHER);
    if (!name) return 1;
    const std::string properties = find_text(params, OSSL_ENCODER_PARAM_PROPERTIES).value_or("");
    encoder.must_encrypt = !name->empty();
    encoder.cipher.reset(name->empty() ? nullptr
                                       : EVP_CIPHER_fetch(encoder.provider.library(), name->c_str(),
                                                          properties.c_str()));
    if (encoder.must_encrypt && !encoder.cipher)
      throw Error(Reason::invalid_parameter, "unknown cipher " + *name);
    return 1;
  });
}

const OSSL_PARAM* settable_encoder_params(void*) {
  static const OSSL_PARAM kParams[] = {
      OSSL_PARAM_utf8_string(OSSL_ENCODER_PARAM_CIPHER, nullptr, 0),
      OSSL_PARAM_utf8_string(OSSL_ENCODER_PARAM_PROPERTIES, nullptr, 0), OSSL_PARAM_END};
  return kParams;
}

void write_text(const Key& key, int selection, BIO* out) {
  const bool with_private = (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
  const auto field = [out](const char* label, Bytes bytes) {
    require(BIO_printf(out, "%s:\n", label) > 0 &&
                ASN1_buf_print(out, bytes.data(), bytes.size(), 4) > 0,
            "printing the key");
  };
  if ((selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0) {
    require(BIO_printf(out, "%s %s-Key:\n", key.algorithm().name().c_str(),
                       with_private ? "Private" : "Public") > 0,
            "printing the key");
  }
  if (key.algorithm().scheme() != Scheme::slh_dsa) {
    const std::string set = key.set_name();
    require(BIO_printf(out, "%s: %s\n", kSet, set.c_str()) > 0, "printing the key");
  }
  if (with_private && key.reference() != nullptr) {
    require(BIO_puts(out, key.reference()->pem_comment().c_str()) > 0, "printing the key");
  } else if (with_private && key.tall_secret() == nullptr) {
    field("priv", key.private_key());
  }
  field("pub", key.public_key());
}

void write_key(const Encoder& encoder, const Key& key, int selection, PassphraseSource source,
               BIO* out) {
  if (encoder.structure == Structure::text) return write_text(key, selection, out);
  if (encoder.structure == Structure::public_key)
    return write_key_file(key, {KeyPart::public_key, encoder.pem}, out);
  if (!encoder.must_encrypt && encoder.structure == Structure::private_key)
    return write_key_file(key, {KeyPart::private_key, encoder.pem}, out);
  if (!encoder.cipher) throw Error(Reason::invalid_parameter, "an encrypted key needs a cipher");
  Wiped<std::array<char, PEM_BUFSIZE>> passphrase{};
  size_t size = 0;
  if (source.callback == nullptr ||
      source.callback(passphrase.data(), passphrase.size(), &size, nullptr, source.argument) == 0) {
    throw Error(Reason::invalid_parameter, "an encrypted key needs a passphrase");
  }
  write_key_file(key,
                 {KeyPart::private_key, encoder.pem, std::span(passphrase.data(), size),
                  encoder.cipher.get(), encoder.provider.library()},
                 out);
}

int encode(void* context, OSSL_CORE_BIO* out, const void* key, const OSSL_PARAM abstract_key[],
           int selection, OSSL_PASSPHRASE_CALLBACK* callback, void* argument) {
  const auto& encoder = *static_cast<Encoder*>(context);
  return encoder.provider.guard([&] {
    if (key == nullptr || abstract_key != nullptr)
      throw Error(Reason::invalid_key, "there is no key to encode");
    // A memory BIO is wiped when it grows or is freed, also outside the secure heap.
    const Owned<BIO, BIO_free> buffer(require(BIO_new(BIO_s_mem()), "encoding the key"));
    write_key(encoder, static_cast<const KeyObject*>(key)->key(), selection, {callback, argument},
              buffer.get());
    uint8_t* data = nullptr;
    const long size = BIO_get_mem_data(buffer.get(), &data);
    encoder.provider.write(out, {data, static_cast<size_t>(size)});
    return 1;
  });
}

// For a key that another provider manages.
template <size_t Index>
struct ImportObject {
  static void* call(void* context, int selection, const OSSL_PARAM params[]) {
    ProviderContext& provider = static_cast<Encoder*>(context)->provider;
    std::unique_ptr<KeyObject> key(provider.guard([&] {
      return new KeyObject{provider, {Index}};
    }));
    return import_key(key.get(), selection, params) != 0 ? key.release() : nullptr;
  }
};

template <Structure Kind>
Dispatch dispatch_for(Algorithm algorithm, bool pem) {
  return {
      entry<OSSL_FUNC_encoder_newctx_fn>(OSSL_FUNC_ENCODER_NEWCTX,
                                         pem ? new_encoder<Kind, true> : new_encoder<Kind, false>),
      entry<OSSL_FUNC_encoder_freectx_fn>(OSSL_FUNC_ENCODER_FREECTX, destroy<Encoder>),
      entry<OSSL_FUNC_encoder_does_selection_fn>(OSSL_FUNC_ENCODER_DOES_SELECTION, encodes<Kind>),
      entry<OSSL_FUNC_encoder_set_ctx_params_fn>(OSSL_FUNC_ENCODER_SET_CTX_PARAMS,
                                                 set_encoder_params),
      entry<OSSL_FUNC_encoder_settable_ctx_params_fn>(OSSL_FUNC_ENCODER_SETTABLE_CTX_PARAMS,
                                                      settable_encoder_params),
      entry<OSSL_FUNC_encoder_import_object_fn>(OSSL_FUNC_ENCODER_IMPORT_OBJECT,
                                                bound_to<ImportObject>(algorithm)),
      entry<OSSL_FUNC_encoder_free_object_fn>(OSSL_FUNC_ENCODER_FREE_OBJECT, destroy<KeyObject>),
      entry<OSSL_FUNC_encoder_encode_fn>(OSSL_FUNC_ENCODER_ENCODE, encode)};
}

}  // namespace

Dispatch encoder_dispatch(Algorithm algorithm, Structure structure, bool pem) {
  switch (structure) {
    case Structure::private_key:
      return dispatch_for<Structure::private_key>(algorithm, pem);
    case Structure::encrypted_private_key:
      return dispatch_for<Structure::encrypted_private_key>(algorithm, pem);
    case Structure::public_key:
      return dispatch_for<Structure::public_key>(algorithm, pem);
    default:
      return dispatch_for<Structure::text>(algorithm, pem);
  }
}

}  // namespace hashgrove::provider
