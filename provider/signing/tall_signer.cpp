// A tall key's signatures, from their indices to their lines in the log.

#include <algorithm>

#include "cpu/threads/large_stack.h"
#include "provider/signing/message_name.h"
#include "provider/signing/runtime.h"
#include "provider/signing/signers.h"
#include "provider/store/key_rules.h"

namespace hashgrove {

// All that can refuse comes before the indices, which are on disk before the work starts and are
// spent even if the work fails.
class TallSigner::Run {
 public:
  Run(const TallSigner& signer, Workspace& workspace, const Signings& signings)
      : signer_(signer), workspace_(workspace), signings_(signings) {}

  void run() {
    check_tall_signing(runtime_.settings());
    signer_.encode(runtime_, signings_.items);
    for (Signing& item : signings_.items) item.attempt([&] { prepare(item); });
    if (!work_.empty()) take_indices();
    const size_t slice = kItemsPerThread * runtime_.engine().cpu().pool().threads();
    for (; next_ < work_.size(); ++next_) {
      Work& work = work_[next_];
      const bool starts_slice = next_ % slice == 0;
      if (next_ != 0 && (starts_slice || !work.is_done) && !keep_going(0)) stop();
      if (starts_slice)
        sign_side_by_side(std::span(work_).subspan(next_, std::min(slice, work_.size() - next_)));
      if (!work.is_done) sign(work, [this](double done) { return keep_going(done); });
      if (!work.is_done) stop();
      if (Clock::now() - last_release_ > kLongestHold) release(next_ + 1);
    }
    release(work_.size());
  }

 private:
  static constexpr size_t kItemsPerThread = 64;  // between two questions
  static constexpr std::chrono::milliseconds kLongestHold{250};

  struct Work {
    Signing* item;
    std::vector<uint8_t> entropy = {};
    UsedIndex used = {};
    bool is_settled = false;  // its message was named before it had an index
    bool is_done = false;
    // Apart from the caller's, which may overlap the message, until it may leave.
    std::vector<uint8_t> signature = {};
  };

  bool keep_going(double done) const {
    const TallProgress& progress = workspace_.progress();
    return !progress || progress((static_cast<double>(next_) + done) /
                                 static_cast<double>(signings_.items.size()));
  }

  [[noreturn]] void stop() {
    release(next_);
    throw Error(Reason::cancelled);
  }

  std::string read(const Signing& item, const Message::Sink& sink) const {
    return MessageName::of_reading(
        runtime_.primitives(), key_.stateful(),
        [&](const Message::Sink& named) { item.message->feed(named); }, sink);
  }

  void prepare(Signing& item) {
    Work work{&item};
    if (const uint8_t* entropy = item.request.randomness(signer_.key(), workspace_))
      work.entropy.assign(entropy, entropy + set_.n);
    work.is_settled = item.request.reader && set_.stateful() && patient_->counts_elsewhere();
    if (work.is_settled) work.used.message = read(item, [](Bytes) {});
    work_.push_back(std::move(work));
  }

  void take_indices() {
    const std::vector<uint64_t> indices = runtime_.indices().take(
        signer_.store(), key_, {signings_.all_or_none ? work_.size() : 1, work_.size()}, wanted_);
    for (; work_.size() > indices.size(); work_.pop_back())
      work_.back().item->attempt([&] { throw spent_error(key_); });
    for (size_t i = 0; i < indices.size(); ++i) work_[i].used.index = indices[i];
    last_release_ = Clock::now();
  }

  // Neighbours share their leaves, so the first of each goes ahead, and the others need not wait.
  // What turns out to be long work, such as rebuilding nodes, is left for the calling thread.
  void sign_side_by_side(std::span<Work> slice) {
    constexpr uint64_t kNeighbours = 16;
    if (!set_.stateful() || slice.size() == 1) return;
    std::vector<Work*> tasks;
    for (Work& work : slice) {
      if (!work.item->request.reader || signings_.any_thread_may_read) tasks.push_back(&work);
    }
    std::stable_partition(tasks.begin(), tasks.end(), [&](Work* work) {
      return work == &slice[0] || work->used.index % kNeighbours == 0;
    });
    const TallProgress never = [](double) { return false; };
    cpu::on_large_stack([&] {
      runtime_.engine().cpu().pool().parallel_for(tasks.size(),
                                                  [&](size_t i) { sign(*tasks[i], never); });
    });
  }

  // It is done unless it was cancelled.
  void sign(Work& work, const TallProgress& progress) const noexcept {
    work.is_done = true;
    work.item->attempt([&] {
      try {
        make_signature(work, progress);
      } catch (const Error& error) {
        if (error.reason() != Reason::cancelled) throw;
        work.is_done = false;
      }
    });
  }

  void make_signature(Work& work, const TallProgress& progress) const {
    const Signing& item = *work.item;
    const KeyStore& store = signer_.store();
    const KeyId& id = key_.reference.id();
    KeyStore::NodeReader reader;
    const StoredNodes nodes{[&](uint64_t offset, std::span<uint8_t> out) {
                              if (!reader) reader = store.read_nodes(id);
                              return reader(offset, out);
                            },
                            [&](Bytes all) { store.replace_nodes(id, all); }};
    bool is_first = true;
    Message message = Message::raw({});
    message.read_from(
        item.message->may_change() ? Message::Source::changeable : Message::Source::stable,
        [&](const Message::Sink& sink) {
          if (!std::exchange(is_first, false)) return item.message->feed(sink);
          std::string name = read(item, sink);
          if (work.is_settled && name != work.used.message) throw Error(Reason::message_changed);
          work.used.message = std::move(name);
        });
    work.signature.resize(set_.signature_bytes());
    sign_tall(
        runtime_,
        {set_, signer_.file_ ? signer_.file_->tall_secret()->seed : key_.secret,
         key_.reference.public_key()},
        nodes, message,
        {set_.stateful() ? work.used.index : 0,
         work.entropy.empty() ? nullptr : work.entropy.data(), progress, item.request.checked},
        work.signature);
  }

  // Lets the work before `end` leave.
  void release(size_t end) {
    const std::span ready = std::span(work_).first(end).subspan(released_);
    std::vector<UsedIndex> used;
    for (const Work& work : ready) {
      if (!work.item->failure) used.push_back(work.used);
    }
    if (!used.empty()) {
      signer_.find_again();
      const User* client = signer_.client();
      patient_->log_signatures(key_, used, client != nullptr ? *client : User::with_id(geteuid()));
    }
    for (Work& work : ready) {
      if (!work.item->failure) work.item->fill(work.signature);
      work.signature = {};
    }
    released_ = end;
    const std::span items = signings_.items;
    const size_t last = end == work_.size() ? items.size() : work_[end].item - items.data();
    signings_.on_end(items.first(last).subspan(std::exchange(ended_, last)));
    last_release_ = Clock::now();
  }

  const TallSigner& signer_;
  Workspace& workspace_;
  const Signings& signings_;
  Runtime& runtime_ = workspace_.runtime();
  const KeyRecord& key_ = signer_.record();
  const TallSet& set_ = *key_.reference.tall_set();
  const StillWanted wanted_ = [this] { return keep_going(0); };
  const KeyStorePointer patient_ = signer_.store().while_wanted(wanted_);
  std::vector<Work> work_;
  size_t next_ = 0;
  size_t released_ = 0;  // of the work
  size_t ended_ = 0;     // of the items
  Clock::time_point last_release_;
};

void TallSigner::sign_together(Workspace& workspace, const Signings& signings) const {
  Run(*this, workspace, signings).run();
}

bool TallSigner::start(const Order& order) const {
  sign_alone(order);
  return false;
}

}  // namespace hashgrove
