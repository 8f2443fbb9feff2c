#include "provider/service/streamed_signing.h"

#include <poll.h>

namespace hashgrove::service {
namespace {

using namespace protocol;

// The client may be reading a slow disk.
constexpr int kStallMilliseconds = 60'000;

}  // namespace

bool StreamedSigning::run() {
  Subject subject{request.key};
  try {
    sign(subject);
  } catch (const Error& error) {
    shared.held_keys.record_refusal(client.user, subject, error.reason());
    if (error.reason() == Reason::cancelled) return false;
    outbox.add_refusal(request.header, error);
  }
  return flush();
}

void StreamedSigning::sign(Subject& subject) {
  const SignerPointer signer =
      shared.held_keys.signer(client.user, client.only_tls, request.key, request.header.flags, {});
  const Algorithm algorithm = signer->key().algorithm();
  subject.label = signer->label();
  subject.tall = algorithm.tall();
  Request asked = HeldKeys::request(request.header.flags);
  asked.source = Message::Source::changeable;
  const Message::Reader read = [this](const Message::Sink& sink) { read_message(sink); };
  asked.reader = [&](const Message::Sink& sink) {
    if (!shared.held_keys.audited() || !subject.message.empty()) return read(sink);
    subject.message = MessageName::of_reading(shared.runtime.primitives(),
                                              algorithm.scheme() != Scheme::slh_dsa, read, sink);
  };
  const auto still_wanted = [this](double) {
    outbox.add(Response{0, Kind::heartbeat});
    return flush() && await(POLLOUT, kStallMilliseconds);
  };
  std::vector<uint8_t> signature(signer->key().signature_bytes());
  Workspace workspace(shared.runtime, 1, still_wanted);
  signer->sign(workspace, asked, signature);
  if (subject.tall)
    subject.index = index_of_signature(algorithm.tall_set(signer->key().public_key()), signature);
  shared.held_keys.record_signature(client.user, subject);
  outbox.add(Response{request.header.id, request.header.kind}, signature, request.key);
}

void StreamedSigning::read_message(const Message::Sink& sink) {
  outbox.add(Response{request.header.id, Kind::piece});
  if (!flush()) throw Error(Reason::cancelled);
  Piece piece{};
  do {
    receive(sizeof piece);
    inbox.peek(piece);
    if (piece.header.kind != Kind::piece) throw Error(Reason::cancelled);
    if (piece.bytes > kMaxPayloadBytes)
      throw Error(Reason::message_too_long, "a piece of a message has at most 64 KiB");
    receive(sizeof piece + piece.bytes);
    sink(inbox.bytes().subspan(sizeof piece, piece.bytes));
    inbox.consume(sizeof piece + piece.bytes);
  } while (piece.bytes != 0);
}

void StreamedSigning::receive(size_t size) {
  while (inbox.size() < size) {
    if (!await(POLLIN, kStallMilliseconds) ||
        !inbox.receive(socket, sizeof(Piece) + kMaxPayloadBytes))
      throw Error(Reason::cancelled);
  }
}

bool StreamedSigning::flush() {
  while (outbox.send(socket)) {
    if (outbox.empty()) return true;
    if (!await(POLLOUT, kStallMilliseconds)) break;
  }
  return false;
}

bool StreamedSigning::await(short events, int milliseconds) const {
  pollfd watched[] = {{socket, events, 0}, {stop_descriptor, POLLIN, 0}};
  return poll(watched, std::size(watched), milliseconds) > 0 && watched[1].revents == 0;
}

}  // namespace hashgrove::service
