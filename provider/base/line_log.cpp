#include "provider/base/line_log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <ctime>

#include "provider/base/error.h"

namespace hashgrove {

// Our lines are JSON objects. Anything else at the end is somebody's text, and stays.
LineLog::LineLog(Descriptor file, std::string name)
    : file_(std::move(file)), name_(std::move(name)) {
  constexpr off_t kLongestLine = 64 << 10;
  struct stat status {};
  char last = 0;
  if (fstat(descriptor(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
      pread(descriptor(), &last, 1, status.st_size - 1) != 1 || last == '\n') {
    return;
  }
  std::string end(std::min(status.st_size, kLongestLine), '\0');
  const off_t start = status.st_size - std::ssize(end);
  if (pread(descriptor(), end.data(), end.size(), start) < 0)
    throw_system_error("reading " + name_);
  const size_t torn = end.rfind('\n') + 1;
  if (end[torn] != '{' || ftruncate(descriptor(), start + static_cast<off_t>(torn)) != 0)
    append("");
}

void LineLog::append(std::string line) const {
  line += '\n';
  for (size_t done = 0; done < line.size();) {
    const ssize_t count = write(descriptor(), &line[done], line.size() - done);
    if (count > 0) done += count;
    if (count > 0 || (count < 0 && errno == EINTR)) continue;
    const int cause = count == 0 ? ENOSPC : errno;
    if (done != 0)
      std::ignore =
          ftruncate(descriptor(), lseek(descriptor(), -static_cast<off_t>(done), SEEK_CUR));
    errno = cause;
    throw_system_error("writing " + name_);
  }
}

// A pipe or a socket cannot be synced, and its reader answers for it.
void LineLog::sync() const {
  if (fdatasync(descriptor()) != 0 && errno != EINVAL) throw_system_error("writing " + name_);
}

void LineLog::make_room(size_t lines) const {
  constexpr size_t kRoomForALine = 512;
  const off_t end = lseek(descriptor(), 0, SEEK_END);
  if (fallocate(descriptor(), FALLOC_FL_KEEP_SIZE, end,
                static_cast<off_t>(lines * kRoomForALine)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT)) {
    throw_system_error("writing " + name_);
  }
}

std::string time_for_log() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  char text[48];
  const size_t size = std::strftime(text, sizeof text, "%FT%T", gmtime_r(&now.tv_sec, &parts));
  std::snprintf(text + size, sizeof text - size, ".%06ldZ", now.tv_nsec / 1000);
  return text;
}

}  // namespace hashgrove
