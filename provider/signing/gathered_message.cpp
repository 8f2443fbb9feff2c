#include "provider/signing/gathered_message.h"

#include <algorithm>

#include "provider/engine/message_passes.h"

namespace hashgrove {

void GatheredMessage::add(Bytes piece) {
  const bool lost_before = std::exchange(lost_piece_, true);
  if (algorithm_.prehash()) {
    if (!prehash_)
      prehash_.emplace(Digest(primitives_, checked_).start(algorithm_.prehash_function()));
    prehash_->add(piece);
  } else {
    keep(piece);
  }
  lost_piece_ = lost_before;
}

void GatheredMessage::keep(Bytes piece) {
  constexpr const char* kInMessageCopy = "in the message's copy";
  constexpr size_t kBlockBytes = 1 << 20;
  if (piece.size() > kMaxKeptBytes - kept_) {
    throw Error(
        Reason::message_too_long,
        algorithm_.name() + " buffers at most 4 GiB; use `hashgrove sign` or a pre-hash algorithm");
  }
  if (blocks_.empty() || blocks_.back().use_count() > 1 || blocks_.back()->size() >= kBlockBytes) {
    blocks_.push_back(std::make_shared<Block>());
    if (kept_ >= kBlockBytes) blocks_.back()->reserve(kBlockBytes + piece.size());
  }
  blocks_.back()->insert(blocks_.back()->end(), piece.begin(), piece.end());
  // A flip in the copy would have another message signed.
  uint8_t* copy = blocks_.back()->data() + blocks_.back()->size() - piece.size();
  for (int tries = 1; checked_ && !std::equal(piece.data(), piece.data() + piece.size(), copy);
       ++tries) {
    primitives_.count_fault(kInMessageCopy);
    if (tries == kTriesAfterFaults) throw Error(Reason::fault_detected, kInMessageCopy);
    std::copy_n(piece.data(), piece.size(), copy);
  }
  kept_ += piece.size();
}

void GatheredMessage::fill(Request& request, Bytes rest) {
  if (lost_piece_) throw Error(Reason::message_too_long, "a piece of it was not taken");
  request.content = rest;
  if (prehash_ && request.form == Request::Form::message) {
    request.form = Request::Form::digest;
    request.content = Digest(*prehash_).add(rest).finish(
        std::span(digest_).first(prehash_bytes(algorithm_.params())));
  } else if (!blocks_.empty()) {
    request.reader = [this, rest](const Message::Sink& sink) {
      for (const auto& block : blocks_) sink(*block);
      sink(rest);
    };
  }
}

}  // namespace hashgrove
