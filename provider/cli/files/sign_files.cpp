// hashgrove sign and hashgrove verify.

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/inputs.h"
#include "provider/cli/common/key_argument.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/common/progress.h"
#include "provider/cli/common/secrecy.h"
#include "provider/cli/common/text.h"
#include "provider/cli/files/digest_file.h"
#include "provider/config/config_file.h"
#include "provider/signing/batch.h"
#include "provider/store/key_rules.h"

namespace hashgrove::cli {
namespace {

// Bounds the signatures held in memory to 50 MB.
constexpr size_t kFilesPerBatch = Signings::kMost;

std::vector<uint8_t> context_of(const FileOptions& options) {
  std::vector<uint8_t> context(options.context.begin(), options.context.end());
  if (options.hex_context && !options.hex_context->empty())
    context = from_hex(*options.hex_context, "--hex-context");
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

struct FileVerdict {
  const char* result = "error";
  std::optional<uint64_t> index;
  std::string cause;
};

class FileBatch final : public Batch {
 public:
  FileBatch(const FileOptions& options, Operation operation)
      : options_(options),
        operation_(operation),
        context_(context_of(options)),
        runtime_(load_settings(), library_.get()),
        key_(signing() ? read_key_argument(options.key, options.passin, KeyPart::private_key)
                       : read_public_key_argument(options.key, options.passin, options.algorithm)),
        verdicts_(options.json ? options.files.size() : 0) {}

  int run() {
    request().check(key_);
    if (signing()) check_outputs();
    if (Request::takes_index(key_, operation_)) plan_indices();
    const uint64_t readings = Request::readings(key_, operation_);
    for (const std::string& path : options_.files) {
      std::error_code unknown;
      const uint64_t size = std::filesystem::file_size(path, unknown);
      if (!unknown) total_bytes_ += readings * size;
    }
    for (first_ = 0; first_ < options_.files.size(); first_ += kFilesPerBatch) {
      signatures_.assign(std::min(kFilesPerBatch, options_.files.size() - first_), {});
      run_batch(runtime_, key_.algorithm(), operation_, signatures_.size(), *this);
    }
    if (options_.json) print_verdicts();
    if (errors_) return kExitError;
    return bad_signatures_ ? kExitNegative : 0;
  }

  bool reads_slowly() const override { return true; }
  size_t group_size() const override { return group_size_; }
  bool all_or_none() const override { return true; }

  void begin(size_t index, BatchItem& item) override {
    Request asked = request();
    std::vector<uint8_t> digest;
    std::shared_ptr<InputFile> input;
    if (options_.digest) {
      asked.content = digest = read_digest(path(index), key_.algorithm());
    } else {
      input = std::make_shared<InputFile>(path(index));
      asked.reader = [this, input](const Message::Sink& sink) { read(*input, sink); };
    }
    std::vector<uint8_t>& signature = signatures_[index];
    if (!signing()) {
      signature = read_small_file(signature_path(index), key_.signature_bytes());
      asked.bare_lms = is_bare(signature);
      return item.verify(key_, asked, signature);
    }
    // What can fail is tried first, since even a failed signature may spend an index.
    check_writable(signature_path(index));
    if (input && Request::reads_again(key_, operation_)) input->keep();
    if (input && Request::takes_index(key_, operation_)) input->close_between_readings();
    signature.resize(asked.signature_bytes(key_));
    item.sign(key_, asked, signature);
  }

  void succeed(size_t index) override {
    if (signing()) {
      write_atomically(signature_path(index), signatures_[index]);
    } else {
      const Bytes signature = signatures_[index];
      const std::optional<uint64_t> used =
          Request{.bare_lms = is_bare(signature)}.index_of(key_, signature);
      if (options_.json) {
        verdicts_[first_ + index] = {"ok", used, ""};
      } else {
        progress_.print(std::cout, path(index) + ": OK" +
                                       (used ? " (index " + std::to_string(*used) + ")" : ""));
      }
    }
    ++files_done_;
    show_progress();
  }

  void fail(size_t index, Reason reason, const char* detail) noexcept override {
    const bool is_verdict = reason == Reason::bad_signature;
    (is_verdict ? bad_signatures_ : errors_) = true;
    const std::string cause =
        is_verdict ? detail + format_advice(index) : Error(reason, detail).message();
    if (options_.json) {
      verdicts_[first_ + index] = {is_verdict ? "bad" : "error", std::nullopt, cause};
    } else {
      const std::string verdict = cause.empty() ? "BAD SIGNATURE" : "BAD SIGNATURE (" + cause + ")";
      progress_.print(std::cerr,
                      "hashgrove: " + path(index) + ": " + (is_verdict ? verdict : cause));
    }
    ++files_done_;
  }

  bool keep_going(double done) noexcept override {
    const double files =
        static_cast<double>(first_) + done * static_cast<double>(signatures_.size());
    percent_made_ = static_cast<int>(100 * files / static_cast<double>(options_.files.size()));
    show_progress();
    return true;
  }

 private:
  bool signing() const { return operation_ == Operation::sign; }
  const std::string& path(size_t index) const { return options_.files[first_ + index]; }

  std::string signature_path(size_t index) const {
    if (!options_.signature.empty()) return options_.signature;
    return path(index) == "-" ? "-" : path(index) + ".sig";
  }

  // With --algorithm LMS and no --format, a signature may have either.
  bool is_bare(Bytes signature) const {
    if (!options_.format.empty()) return options_.format == "lms";
    return lowercase(options_.algorithm).starts_with("lms") &&
           Request::has_bare_size(key_, signature);
  }

  std::string format_advice(size_t index) const {
    const Bytes signature = signatures_[index];
    if (is_bare(signature))
      return key_.index_of(signature) ? "; it is not bare LMS, so leave --format out" : "";
    return Request::has_bare_size(key_, signature) ? "; for bare LMS give --format lms" : "";
  }

  void print_verdicts() const {
    nlohmann::ordered_json rows = nlohmann::ordered_json::array();
    for (const FileVerdict& verdict : verdicts_) {
      rows.push_back(
          {{"file", options_.files[rows.size()]},
           {"result", verdict.result},
           {"index", verdict.index ? nlohmann::ordered_json(*verdict.index) : nullptr},
           {"cause", verdict.cause.empty() ? nullptr : nlohmann::ordered_json(verdict.cause)}});
    }
    print_json(rows);
  }

  void check_outputs() const {
    Inputs inputs(runtime_.settings());
    inputs.add(options_.key);
    inputs.add_passphrase(options_.passin);
    for (const std::string& file : options_.files) inputs.add(file);
    for (size_t index = 0; index < options_.files.size(); ++index)
      inputs.check_output(signature_path(index));
  }

  // Where writing may fail, one index is put at stake at a time.
  void plan_indices() {
    const size_t count = options_.files.size();
    for (size_t index = 0; index < count && group_size_ > 1; ++index) {
      if (!has_room(signature_path(index), count, key_.signature_bytes())) group_size_ = 1;
    }
    if (count <= group_size_) return;
    if (const uint64_t left = runtime_.keyring().signatures_left(key_).value(); left < count)
      throw too_few_error(KeyReference(key_.algorithm(), key_.public_key()).id(), left, count);
  }

  // Without its content.
  Request request() const {
    return {.form = options_.digest ? Request::Form::digest : Request::Form::message,
            .context = context_,
            .source = Message::Source::changeable,
            .deterministic = options_.deterministic,
            .bare_lms = options_.format == "lms"};
  }

  void read(InputFile& input, const Message::Sink& sink) {
    input.read(
        [&](Bytes bytes) {
          sink(bytes);
          bytes_done_ += bytes.size();
          show_progress();
        },
        signing());
  }

  void show_progress() {
    if (!progress_.due()) return;
    const std::string amount = bytes_done_ <= total_bytes_ && total_bytes_ != 0
                                   ? std::to_string(100 * bytes_done_ / total_bytes_) + "%"
                                   : std::to_string(bytes_done_ >> 20) + " MiB";
    progress_.show(amount + " read, " + std::to_string(files_done_) + " of " +
                   std::to_string(options_.files.size()) + " files done" +
                   (signing() ? ", " + std::to_string(percent_made_) + "% signed" : ""));
  }

  const FileOptions& options_;
  const Operation operation_;
  const std::vector<uint8_t> context_;
  PrivateLibrary library_{false};
  Runtime runtime_;
  const Key key_;
  std::vector<FileVerdict> verdicts_;
  size_t group_size_ = kFilesPerBatch;
  size_t first_ = 0;
  std::vector<std::vector<uint8_t>> signatures_;
  Progress progress_;
  uint64_t total_bytes_ = 0;
  std::atomic<uint64_t> bytes_done_{0};
  std::atomic<size_t> files_done_{0};
  std::atomic<int> percent_made_{0};
  std::atomic<bool> errors_{false};
  std::atomic<bool> bad_signatures_{false};
};

int run_files(const FileOptions& options, Operation operation) {
  check_usage(options, operation);
  if (operation == Operation::sign) avoid_swap();
  return FileBatch(options, operation).run();
}

}  // namespace

int run_sign(const FileOptions& options) { return run_files(options, Operation::sign); }
int run_verify(const FileOptions& options) { return run_files(options, Operation::verify); }

}  // namespace hashgrove::cli
