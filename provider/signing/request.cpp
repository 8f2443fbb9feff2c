#include "provider/signing/request.h"

#include <algorithm>

#include "provider/engine/message_passes.h"
#include "provider/keys/public_forms.h"
#include "provider/signing/runtime.h"

namespace hashgrove {
namespace {

using Form = Request::Form;

// Whether M' is one that FIPS 205's algorithm 22 or 23 makes for a key. If it were not, a client
// of a pure key could get pre-hash signatures, or ones under a hash of its choice.
class FormCheck {
 public:
  void add(Bytes bytes) {
    if (size_ < sizeof start_)
      std::copy_n(bytes.data(), std::min<size_t>(bytes.size(), sizeof start_ - size_),
                  start_ + size_);
    size_ += bytes.size();
  }

  void finish(Algorithm algorithm) const {
    if (fits(algorithm)) return;
    throw Error(Reason::invalid_parameter, "a held key of " + algorithm.name() + " signs only a " +
                                               (algorithm.prehash() ? "pre-hash" : "pure") +
                                               " encoding of a message");
  }

 private:
  bool fits(Algorithm algorithm) const {
    if (size_ < 2 || size_ < size_t{2} + start_[1]) return false;
    if (!algorithm.prehash()) return start_[0] == 0;
    const size_t hash_bytes = prehash_bytes(algorithm.params());
    if (size_ < hash_bytes || size_ > sizeof start_) return false;
    const Bytes given(start_, size_);
    FormCheck proper;
    Message::prehashed(algorithm, given.subspan(2, start_[1]), given.last(hash_bytes))
        .feed([&](Bytes bytes) { proper.add(bytes); });
    return std::ranges::equal(given, Bytes(proper.start_, proper.size_));
  }

  uint8_t start_[2 + kMaxContextBytes + 11 + 64];
  uint64_t size_ = 0;
};

void feed_content(const Request& request, const Message::Sink& sink) {
  request.reader ? request.reader(sink) : sink(request.content);
}

// A function of its own, so that the result is made in place.
Message as_it_is(const Request& request, bool with_prefix) {
  Message message =
      with_prefix ? Message::pure(request.context, request.content) : Message::raw(request.content);
  if (request.reader) message.read_from(request.source, std::cref(request.reader));
  return message;
}

Message in_checked_form(const Request& request, Algorithm algorithm) {
  Message message = Message::raw({});
  message.read_from(request.source, [&request, algorithm](const Message::Sink& sink) {
    FormCheck form;
    feed_content(request, [&](Bytes bytes) {
      form.add(bytes);
      sink(bytes);
    });
    form.finish(algorithm);
  });
  return message;
}

Message prehashed(const Request& request, Algorithm algorithm, Primitives& primitives,
                  bool checked) {
  Message content = Message::raw(request.content);
  if (request.reader) content.read_from(request.source, std::cref(request.reader));
  const size_t size = prehash_bytes(algorithm.params());
  std::optional<Digest> digests[2];
  const auto hashes =
      MessagePasses(primitives, content, checked)
          .hash(
              [&](size_t pass) {
                digests[pass].emplace(primitives).start(algorithm.prehash_function());
              },
              [&](size_t pass, Bytes bytes) { digests[pass]->add(bytes); },
              [&](size_t pass) {
                std::array<uint8_t, 64> hash{};
                digests[pass]->finish(std::span(hash).first(size));
                return hash;
              });
  return Message::prehashed(algorithm, request.context, Bytes(hashes[0]).first(size));
}

}  // namespace

size_t Request::signature_bytes(const Key& key) const {
  return key.signature_bytes() - (bare_lms ? kHssPrefixBytes : 0);
}

std::optional<uint64_t> Request::index_of(const Key& key, Bytes signature) const {
  return bare_lms ? key.index_of(hss_signature(signature)) : key.index_of(signature);
}

bool Request::has_bare_size(const Key& key, Bytes signature) {
  return key.algorithm().scheme() == Scheme::hss &&
         signature.size() + kHssPrefixBytes == key.signature_bytes();
}

void Request::check(const Key& key) const {
  if (bare_lms) check_bare_lms(key);
  const Algorithm algorithm = key.algorithm();
  const auto refuse = [&](const std::string& problem) {
    throw Error(Reason::invalid_parameter, algorithm.name() + problem);
  };
  check_context(context.size());
  if (algorithm.scheme() != Scheme::slh_dsa) {
    if (!context.empty()) refuse(" takes no context string");
    if (!entropy.empty()) refuse(" takes no test-entropy");
  }
  if (!entropy.empty() && entropy.size() != key.n())
    refuse(" takes test-entropy of " + std::to_string(key.n()) + " bytes");
  if (form == Form::digest && !algorithm.prehash())
    refuse(" signs the message itself, and a digest needs a pre-hash key");
  if (form == Form::raw && algorithm.prehash()) refuse(" takes no raw message");
  if (form == Form::raw && !context.empty()) refuse(" takes no context string with a raw message");
}

Message Request::encode(const Key& key, Operation operation, Runtime& runtime) const {
  check(key);
  const Algorithm algorithm = key.algorithm();
  const bool signing = operation == Operation::sign;
  if (form == Form::digest) return Message::prehashed(algorithm, context, content);
  if (form == Form::message && algorithm.prehash())
    return prehashed(*this, algorithm, runtime.primitives(),
                     signing && (checked || runtime.settings().fault_check));
  const bool has_encoding = algorithm.scheme() == Scheme::slh_dsa;
  if (has_encoding && form != Form::message && signing && key.reference() != nullptr)
    return in_checked_form(*this, algorithm);
  return as_it_is(*this, has_encoding && form == Form::message);
}

const uint8_t* Request::randomness(const Key& key, Workspace& workspace) const {
  if (!entropy.empty()) return entropy.data();
  if (deterministic || key.algorithm().scheme() != Scheme::slh_dsa) return nullptr;
  return workspace.fresh(key.n()).data();
}

unsigned Request::readings(const Key& key, Operation operation) {
  return reads_again(key, operation) && key.algorithm().scheme() == Scheme::slh_dsa ? 2 : 1;
}

bool Request::reads_again(const Key& key, Operation operation) {
  return operation == Operation::sign && !key.algorithm().prehash();
}

bool Request::takes_index(const Key& key, Operation operation) {
  return operation == Operation::sign && key.algorithm().tall();
}

}  // namespace hashgrove
