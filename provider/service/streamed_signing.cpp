#include "provider/service/streamed_signing.h"

#include <poll.h>

namespace hashgrove::service {
namespace {

using namespace protocol;

// The client may be reading a slow disk.
constexpr int kStallMilliseconds = 60'000;

}  // namespace

bool StreamedSigning::run() {
  subjects_.assign(std::max<size_t>(request_.message_bytes, 1), {request_.key});
  try {
    sign();
  } catch (const Error& error) {
    shared_.held_keys.record_refusal(
        client_.user, subjects_[std::min(answered_, subjects_.size() - 1)], error.reason());
    if (error.reason() == Reason::cancelled) return false;
    refuse(request_.message_bytes, error);
  }
  return flush();
}

void StreamedSigning::sign() {
  HeldKeys& keys = shared_.held_keys;
  signer_ = keys.signer(client_.user, client_.only_tls, request_.key, request_.header.flags, {});
  const Algorithm algorithm = signer_->key().algorithm();
  const size_t count = subjects_.size();
  const size_t size = signer_->key().signature_bytes();
  std::optional<Charge> charge;
  if (request_.message_bytes != 0) {
    if (!algorithm.tall()) throw Error(Reason::invalid_parameter, "only a tall key takes a list");
    keys.make_room_in_log(count);
    wait_for_memory();
    charge.emplace(link_.memory, kMaxListBytes + count * (sizeof(Signing) + 2 * size));
  }
  read_list();
  std::vector<uint8_t> signatures(count * size);
  std::vector<Signing> items;
  for (size_t i = 0; i < count; ++i) {
    Subject& subject = subjects_[i];
    subject.label = signer_->label();
    subject.tall = algorithm.tall();
    const auto named = [&, i](const Message::Sink& sink) {
      const auto read = [&](const Message::Sink& to) {
        listed_[i] ? to(*listed_[i]) : read_message(i, to);
      };
      if (!keys.audited() || !subject.message.empty()) return read(sink);
      subject.message = MessageName::of_reading(shared_.runtime.primitives(),
                                                algorithm.scheme() != Scheme::slh_dsa, read, sink);
    };
    Request asked = HeldKeys::request(request_.header.flags);
    if (listed_[i]) {
      asked.content = *listed_[i];
      named([](Bytes) {});
    } else {
      asked.source = Message::Source::changeable;
      asked.reader = named;
    }
    items.push_back({std::move(asked), std::span(signatures).subspan(i * size, size)});
  }
  Workspace workspace(shared_.runtime, 1, [this](double) { return is_wanted(); });
  signer_->sign_together(workspace, {items, [this](std::span<Signing> ended) { answer(ended); },
                                     (request_.header.flags & kAllOrNone) != 0});
}

void StreamedSigning::wait_for_memory() {
  while (!shared_.has_memory(client_)) {
    if (!is_wanted()) throw Error(Reason::cancelled);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void StreamedSigning::read_list() {
  listed_.resize(subjects_.size());
  for (size_t i = 0, bytes = 0; i < request_.message_bytes; ++i) {
    const std::optional<Bytes> piece = read_piece();
    if (!piece) continue;
    if ((bytes += piece->size()) > kMaxListBytes)
      throw Error(Reason::message_too_long, "a list of messages has at most 1 MiB");
    listed_[i].emplace(piece->begin(), piece->end());
  }
}

void StreamedSigning::answer(std::span<Signing> ended) {
  std::vector<Subject> made;
  for (size_t i = 0; i < ended.size(); ++i) {
    if (ended[i].failure) continue;
    made.emplace_back(subjects_[answered_ + i]).index = signer_->key().index_of(ended[i].signature);
  }
  shared_.held_keys.record_signatures(client_.user, made);
  for (const Signing& item : ended) {
    try {
      if (item.failure) std::rethrow_exception(item.failure);
      link_.outbox.add(
          Response{static_cast<uint32_t>(request_.header.id + answered_), Kind::sign_streamed},
          item.signature, request_.key);
    } catch (const Error& error) {
      if (error.reason() == Reason::cancelled) throw;
      shared_.held_keys.record_refusal(client_.user, subjects_[answered_], error.reason());
      refuse(answered_, error);
    }
    ++answered_;
  }
}

void StreamedSigning::refuse(size_t number, const Error& error) {
  link_.outbox.add_refusal(
      {static_cast<uint32_t>(request_.header.id + number), Kind::sign_streamed}, error);
}

void StreamedSigning::read_message(size_t number, const Message::Sink& sink) {
  if (std::exchange(is_reading_, true)) throw Error(Reason::cancelled);
  link_.outbox.add(Response{static_cast<uint32_t>(request_.header.id + number), Kind::piece});
  if (!flush()) throw Error(Reason::cancelled);
  std::optional<Bytes> piece;
  while ((piece = read_piece()) && !piece->empty()) sink(*piece);
  is_reading_ = false;
  if (!piece) throw Error(Reason::message_changed, "the client could not read it");
}

std::optional<Bytes> StreamedSigning::read_piece() {
  link_.inbox.consume(std::exchange(piece_bytes_, 0));
  Piece piece{};
  receive(sizeof piece);
  link_.inbox.peek(piece);
  if (piece.header.kind != Kind::piece) throw Error(Reason::cancelled);
  link_.inbox.consume(sizeof piece);
  if (piece.bytes == Piece::kAbsent) return std::nullopt;
  if (piece.bytes > kMaxPayloadBytes)
    throw Error(Reason::message_too_long, "a piece of a message has at most 64 KiB");
  receive(piece.bytes);
  piece_bytes_ = piece.bytes;
  return link_.inbox.bytes().first(piece.bytes);
}

bool StreamedSigning::is_wanted() {
  link_.outbox.add(Response{0, Kind::heartbeat});
  return flush() && await(POLLOUT, kStallMilliseconds);
}

void StreamedSigning::receive(size_t size) {
  while (link_.inbox.size() < size) {
    if (!await(POLLIN, kStallMilliseconds) ||
        !link_.inbox.receive(link_.socket, sizeof(Piece) + kMaxPayloadBytes))
      throw Error(Reason::cancelled);
  }
}

bool StreamedSigning::flush() {
  while (link_.outbox.send(link_.socket)) {
    if (link_.outbox.empty()) return true;
    if (!await(POLLOUT, kStallMilliseconds)) break;
  }
  return false;
}

bool StreamedSigning::await(short events, int milliseconds) const {
  pollfd watched[] = {{link_.socket, events, 0}, {link_.stop_descriptor, POLLIN, 0}};
  return poll(watched, std::size(watched), milliseconds) > 0 && watched[1].revents == 0;
}

}  // namespace hashgrove::service
