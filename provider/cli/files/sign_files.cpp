// hashgrove sign and hashgrove verify.

#include <algorithm>
#include <filesystem>

#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/common/progress.h"
#include "provider/cli/files/digest_file.h"
#include "provider/config/config_file.h"
#include "provider/signing/item_list.h"

namespace hashgrove::cli {
namespace {

// Bounds the signatures held in memory to 50 MB.
constexpr size_t kFilesPerBatch = 1024;

std::vector<uint8_t> context_of(const FileOptions& options) {
  std::vector<uint8_t> context(options.context.begin(), options.context.end());
  if (options.hex_context && !options.hex_context->empty()) {
    size_t size = 0;
    context.resize(options.hex_context->size());
    if (OPENSSL_hexstr2buf_ex(context.data(), context.size(), &size, options.hex_context->c_str(),
                              ':') == 0) {
      throw Error(Reason::invalid_parameter, "--hex-context takes pairs of hexadecimal digits");
    }
    context.resize(size);
  }
  check_context(context.size());
  return context;
}

void check_usage(const FileOptions& options, Operation operation) {
  const auto usage = [](bool condition, const char* rule) {
    if (!condition) throw Error(Reason::invalid_parameter, rule);
  };
  const bool verifying = operation == Operation::verify;
  const auto piped_files = std::ranges::count(options.files, "-");
  usage(options.signature.empty() || options.files.size() == 1, "--signature takes a single FILE");
  usage(!verifying || piped_files == 0 || !options.signature.empty(),
        "verifying standard input needs --signature");
  std::vector<std::string> inputs = options.files;
  inputs.push_back(options.key);
  if (verifying && !options.signature.empty()) inputs.push_back(options.signature);
  check_read_once(inputs);
}

void check_options_fit_key(const FileOptions& options, Bytes context, Algorithm algorithm) {
  if (options.digest && !algorithm.prehash()) {
    throw Error(Reason::invalid_parameter, "--digest needs a pre-hash key, and " +
                                               algorithm.name() + " signs the message itself");
  }
  if (!context.empty() && algorithm.scheme() != Scheme::slh_dsa)
    throw Error(Reason::invalid_parameter, algorithm.name() + " has no context string");
}

class FileBatch final : public ItemList {
 public:
  FileBatch(const FileOptions& options, Operation operation)
      : options_(options),
        operation_(operation),
        context_(context_of(options)),
        runtime_(load_settings(), library_.get()),
        key_(read_key_argument(options.key, options.passin, signing())) {}

  int run() {
    check_options_fit_key(options_, context_, key_.algorithm);
    if (signing()) check_outputs();
    const uint64_t readings = reads_twice() ? 2 : 1;
    for (const std::string& path : options_.files) {
      std::error_code unknown;
      const uint64_t size = std::filesystem::file_size(path, unknown);
      if (!unknown) total_bytes_ += readings * size;
    }
    for (first_ = 0; first_ < options_.files.size(); first_ += kFilesPerBatch) {
      signatures_.assign(std::min(kFilesPerBatch, options_.files.size() - first_), {});
      tickets_.assign(signatures_.size(), {});
      if (key_.algorithm.tall()) {
        for (size_t index = 0; index < signatures_.size(); ++index)
          attempt(index,
                  [&] { signing() ? sign_with_tall_key(index) : verify_with_tall_key(index); });
      } else {
        run_items(runtime_, key_.algorithm.params(), operation_, signatures_.size(), *this);
      }
    }
    if (errors_) return kExitError;
    return bad_signatures_ ? kExitNegative : 0;
  }

  size_t chunk_items() const override { return 1; }
  size_t entropy_bytes() const override {
    return signing() && !options_.deterministic ? key_.algorithm.params().n : 0;
  }

  bool prepare(size_t index, JobPreparer& preparer, const uint8_t* entropy, Task& task) override {
    const Params& params = key_.algorithm.params();
    std::vector<uint8_t>& signature = signatures_[index];
    std::optional<InputFile> input = open(index);
    if (!signing()) {
      signature = read_small_file(signature_path(index), params.signature_bytes());
      if (signature.size() != params.signature_bytes()) {
        report_verdict(index, "its length is not that of " + key_.algorithm.name());
        return false;
      }
      preparer.verify(task, params, key_.public_key.data(), message(index, input),
                      signature.data());
      return true;
    }
    signature.resize(params.signature_bytes());
    if (entropy_bytes() == 0) entropy = nullptr;
    if (!key_.reference) {
      preparer.sign(task, params, key_.private_key.data(), entropy, message(index, input),
                    signature.data());
      return true;
    }
    tickets_[index] = runtime_.holder().prepare(task, preparer, *key_.reference,
                                                {message(index, input), entropy, signature});
    if (tickets_[index].needs_task()) return true;
    write_signature(index);
    return false;
  }

  void complete(size_t index, const Task& task) override {
    tickets_[index].task_ended(task);
    attempt(index, [&] {
      if (signing()) return write_signature(index);
      report_verdict(index, task.status == Status::ok ? std::nullopt : std::optional(""));
    });
  }

  void reject(size_t index, Reason reason, const char* detail) noexcept override {
    errors_ = true;
    progress_.print(std::cerr,
                    "hashgrove: " + path(index) + ": " + Error(reason, detail).message());
  }

 private:
  bool signing() const { return operation_ == Operation::sign; }
  bool reads_twice() const {
    return signing() && !key_.algorithm.prehash() && key_.algorithm.scheme() == Scheme::slh_dsa;
  }
  const std::string& path(size_t index) const { return options_.files[first_ + index]; }

  std::string signature_path(size_t index) const {
    if (!options_.signature.empty()) return options_.signature;
    return path(index) == "-" ? "-" : path(index) + ".sig";
  }

  void check_outputs() const {
    Inputs inputs(runtime_.settings());
    inputs.add(options_.key);
    inputs.add_passphrase(options_.passin);
    for (const std::string& file : options_.files) inputs.add(file);
    for (size_t index = 0; index < options_.files.size(); ++index)
      inputs.check_output(signature_path(index));
  }

  template <class Body>
  void attempt(size_t index, const Body& body) noexcept {
    try {
      body();
    } catch (const Error& error) {
      reject(index, error.reason(), error.what());
    } catch (const std::exception& error) {
      reject(index, Reason::system_failed, error.what());
    }
  }

  // What can fail is tried first, since even a failed signature spends an index.
  void sign_with_tall_key(size_t index) {
    const KeyReference& key = key_.reference.value();
    std::optional<InputFile> input = open(index);
    check_writable(signature_path(index));
    Wiped<std::array<uint8_t, kMaxN>> entropy{};
    runtime_.primitives().random(entropy);
    signatures_[index].resize(key.signature_bytes());
    const auto show = [&](double done) {
      show_progress(", " + std::to_string(static_cast<int>(100 * done)) + "% of a signature made");
      return true;
    };
    runtime_.holder().sign(
        key, {message(index, input), options_.deterministic ? nullptr : entropy.data(),
              signatures_[index], show});
    write_signature(index);
  }

  void verify_with_tall_key(size_t index) {
    const TallSet set = key_.algorithm.tall_set(key_.public_key);
    std::optional<InputFile> input = open(index);
    const SecretBytes signature = read_small_file(signature_path(index), set.signature_bytes());
    const char* problem =
        tall_signature_problem(runtime_, set, key_.public_key, message(index, input), signature);
    report_verdict(index, problem == nullptr ? std::nullopt : std::optional(problem));
  }

  std::optional<InputFile> open(size_t index) const {
    if (options_.digest) return std::nullopt;
    InputFile input(path(index));
    // Even a scheme that reads once starts again when the service restarts.
    if (signing() && !key_.algorithm.prehash()) input.keep();
    return input;
  }

  Message message(size_t index, std::optional<InputFile>& input) {
    if (!input)
      return Message::prehashed(key_.algorithm, context_, read_digest(path(index), key_.algorithm));
    const auto reader = [this, &input](const Message::Sink& sink) {
      input->read([&](Bytes bytes) {
        sink(bytes);
        bytes_done_ += bytes.size();
        show_progress();
      });
      if (signing()) input->check_unchanged();
    };
    if (key_.algorithm.prehash()) {
      Digest digest(runtime_.primitives());
      digest.start(key_.algorithm.prehash_function());
      reader([&](Bytes bytes) { digest.add(bytes); });
      return Message::prehashed(key_.algorithm, context_, digest);
    }
    Message message =
        key_.algorithm.scheme() == Scheme::slh_dsa ? Message::pure(context_, {}) : Message::raw({});
    message.read_from(Message::Source::changeable, reader);
    return message;
  }

  void write_signature(size_t index) {
    write_atomically(signature_path(index), signatures_[index]);
    ++files_done_;
    show_progress();
  }

  void report_verdict(size_t index, const std::optional<std::string>& problem) {
    if (problem) {
      bad_signatures_ = true;
      progress_.print(std::cerr, "hashgrove: " + path(index) + ": BAD SIGNATURE" +
                                     (problem->empty() ? "" : " (" + *problem + ")"));
    } else {
      progress_.print(std::cout, path(index) + ": OK");
    }
    ++files_done_;
    show_progress();
  }

  void show_progress(const std::string& more = "") {
    if (!progress_.due()) return;
    const std::string amount = bytes_done_ <= total_bytes_ && total_bytes_ != 0
                                   ? std::to_string(100 * bytes_done_ / total_bytes_) + "%"
                                   : std::to_string(bytes_done_ >> 20) + " MiB";
    progress_.show(amount + " read, " + std::to_string(files_done_) + " of " +
                   std::to_string(options_.files.size()) + " files done" + more);
  }

  const FileOptions& options_;
  const Operation operation_;
  const std::vector<uint8_t> context_;
  PrivateLibrary library_{false};
  Runtime runtime_;
  const KeyMaterial key_;
  size_t first_ = 0;
  std::vector<std::vector<uint8_t>> signatures_;
  std::vector<HeldTicket> tickets_;
  Progress progress_;
  uint64_t total_bytes_ = 0;
  std::atomic<uint64_t> bytes_done_{0};
  std::atomic<size_t> files_done_{0};
  std::atomic<bool> errors_{false};
  std::atomic<bool> bad_signatures_{false};
};

int run_files(const FileOptions& options, Operation operation) {
  check_usage(options, operation);
  return FileBatch(options, operation).run();
}

}  // namespace

int run_sign(const FileOptions& options) { return run_files(options, Operation::sign); }
int run_verify(const FileOptions& options) { return run_files(options, Operation::verify); }

}  // namespace hashgrove::cli
