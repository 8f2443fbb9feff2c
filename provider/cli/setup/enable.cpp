#include "provider/cli/setup/enable.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>

#include "provider/base/error.h"
#include "provider/cli/commands.h"
#include "provider/cli/common/files.h"
#include "provider/cli/common/private_library.h"
#include "provider/cli/setup/enable_edit.h"
#include "provider/cli/setup/fips_mode.h"
#include "provider/cli/setup/handshake_probe.h"

namespace hashgrove::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxConfigBytes = 1 << 20;

// As the systemd units have them.
constexpr const char* kServiceSocket = "@hashgrove";
constexpr const char* kServiceKeys = "/var/lib/hashgrove/keys";

struct stat new_file_status() {
  struct stat status {};
  status.st_mode = 0644;
  status.st_uid = geteuid();
  status.st_gid = getegid();
  return status;
}

// The file that OpenSSL reads, behind any links. Its folder is locked against a second run.
class SystemConfig {
 public:
  SystemConfig()
      : path_(fs::weakly_canonical(fs::absolute(ConfigFile::read().path))),
        draft_(path_.string() + ".hashgrove-new"),
        folder_(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (!folder_ || flock(folder_.get(), LOCK_EX) != 0)
      throw_system_error("opening the folder of " + path());
    if (stat(path_.c_str(), &status_) != 0) return;
    if (!S_ISREG(status_.st_mode)) throw Error(Reason::invalid_setting, path() + " is not a file");
    const SecretBytes bytes = read_small_file(path(), kMaxConfigBytes);
    if (bytes.size() > kMaxConfigBytes)
      throw Error(Reason::invalid_setting, path() + " is over 1 MiB");
    text_.assign(bytes.begin(), bytes.end());
  }
  SystemConfig(const SystemConfig&) = delete;
  SystemConfig& operator=(const SystemConfig&) = delete;
  ~SystemConfig() { unlink(draft_.c_str()); }

  std::string path() const { return path_.string(); }
  const std::string& text() const { return text_; }

  // Returns the path of a file beside this one, with the same owner and mode.
  const std::string& draft(const std::string& text) {
    unlink(draft_.c_str());
    const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    errno = file ? ENOSPC : errno;  // the cause of a short write
    if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
        fchown(file.get(), status_.st_uid, status_.st_gid) != 0 ||
        fchmod(file.get(), status_.st_mode) != 0 || fsync(file.get()) != 0) {
      throw_system_error("changing " + path());
    }
    return draft_;
  }

  void adopt_draft() {
    if (rename(draft_.c_str(), path_.c_str()) != 0 || fsync(folder_.get()) != 0)
      throw_system_error("replacing " + path());
  }

 private:
  fs::path path_;
  std::string draft_;
  Descriptor folder_;
  struct stat status_ = new_file_status();
  std::string text_;
};

std::string variable_for(std::string setting) {
  for (char& c : setting) c = static_cast<char>(std::toupper(c));
  return "HASHGROVE_" + setting;
}

// A process loads one configuration, so each question about one is put in a child.
bool holds_in_child(const std::function<bool()>& question) {
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    try {
      _exit(question() ? 0 : 1);
    } catch (const std::exception& error) {
      std::cerr << "hashgrove: " << error.what() << '\n';
      _exit(kExitError);
    }
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    throw_system_error("checking the configuration");
  if (!WIFEXITED(status) || WEXITSTATUS(status) == kExitError)
    throw Error(Reason::system_failed, "the configuration could not be checked");
  return status == 0;
}

// Our property query would replace the one that holds OpenSSL to its FIPS provider.
void refuse_fips_mode(const SystemConfig& config, const std::string& only) {
  constexpr const char* kAdvice = "Hashgrove is not a validated module, so it is not enabled";
  if (kernel_is_in_fips_mode())
    throw Error(Reason::refused, std::string("the kernel is in FIPS mode. ") + kAdvice);
  const std::string without_us = without_hashgrove(config.text());
  for (const std::string program : {"", "nginx"}) {
    if (!only.empty() && program != only) continue;
    const auto refuse_if_on = [&](const std::string& text, const char* advice) {
      if (!holds_in_child([&] { return turns_fips_mode_on(text, program); })) return;
      throw Error(Reason::refused, config.path() + " puts " +
                                       (program.empty() ? "OpenSSL" : program) + " in FIPS mode. " +
                                       advice);
    };
    refuse_if_on(config.text(), kAdvice);
    if (without_us != config.text())
      refuse_if_on(
          without_us,
          "The lines of an earlier `hashgrove enable` turn it off: run `hashgrove disable`");
  }
}

// The service need not be running yet.
bool signs_through_us(const std::string& path) {
  return holds_in_child([&] {
    for (const char* setting : Settings::names()) unsetenv(variable_for(setting).c_str());
    setenv("OPENSSL_CONF", path.c_str(), 1);
    setenv("HASHGROVE_BACKEND", "cpu", 1);
    const Verdict verdict = probe(ConfigFile::read());
    if (!verdict.problem.empty()) std::cerr << "hashgrove: " << verdict.problem << '\n';
    // Signing is of use without TLS, so this stops nothing.
    if (const Verdict tls = verdict.problem.empty() ? probe_handshake(load_settings()) : Verdict();
        !tls.problem.empty())
      std::cerr << "hashgrove: " << tls.problem << "; " << tls.remedy << '\n';
    return verdict.problem.empty();
  });
}

// nginx reads the configuration under its own name from 1.25.2.
void check_program(const std::string& program) {
  if (program != "nginx") {
    throw Error(Reason::invalid_setting,
                "--only takes nginx, which has its own name in OpenSSL's configuration. Give " +
                    program + " a file from `hashgrove config`, through OPENSSL_CONF");
  }
  if (getenv("OPENSSL_CONF") != nullptr) return;  // any nginx may read that file
  // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor): the command is fixed
  const Owned<FILE, pclose> output(popen("/usr/sbin/nginx -v 2>&1", "r"));
  char banner[100] = "";
  const char* version = output && fgets(banner, sizeof banner, output.get()) != nullptr
                            ? std::strstr(banner, "nginx/")
                            : nullptr;
  if (version != nullptr && strverscmp(version, "nginx/1.25.2") < 0) {
    throw Error(Reason::invalid_setting,
                "--only needs nginx 1.25.2 or later; leave it out for this machine's nginx");
  }
}

}  // namespace

int run_enable(const EnableOptions& options) {
  if (!options.only.empty()) check_program(options.only);
  NamedValues settings(options.settings.rbegin(), options.settings.rend());  // the first wins
  if (options.service)
    settings.insert(settings.end(), {{"service", kServiceSocket}, {"keys", kServiceKeys}});
  Settings().set_all(settings);

  SystemConfig config;
  refuse_fips_mode(config, options.only);
  const std::string text =
      with_hashgrove(config.text(), options.only, provider_module_path(), settings);
  const bool changed = text != config.text();
  if (!signs_through_us(changed ? config.draft(text) : config.path())) {
    std::cerr << "hashgrove: the result would not work, so " << config.path()
              << " stays as it is\n";
    return kExitError;
  }
  if (options.last_check) options.last_check();
  if (changed) config.adopt_draft();
  std::cout << "Hashgrove is " << (changed ? "now" : "already") << " enabled in " << config.path()
            << (options.only.empty() ? "" : ", for " + options.only + " alone") << ".\n";
  if (changed)
    std::cout << "Programs read it when they start: restart nginx, as a reload is not enough.\n";
  return 0;
}

int run_disable() {
  SystemConfig config;
  const std::string text = without_hashgrove(config.text());
  if (text == config.text()) {
    std::cout << "`hashgrove enable` has left nothing to undo in " << config.path() << ".\n";
  } else {
    config.draft(text);
    config.adopt_draft();
    std::cout << "Hashgrove is now disabled in " << config.path() << ".\n";
  }
  if (ConfigFile::read().activated)
    std::cerr << "hashgrove: lines that were written by hand still activate the provider\n";
  return 0;
}

}  // namespace hashgrove::cli
