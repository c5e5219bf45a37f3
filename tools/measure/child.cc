#include "tools/measure/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "tools/process/signal_cleanup.h"

namespace tare::tools {
namespace {

// The text or the failure's message goes down the pipe, and the exit status is the Code.
[[noreturn]] void AnswerAndExit(int pipe, const Result<std::string>& answer) {
  for (std::string_view rest = answer.ok() ? *answer : answer.status().message(); !rest.empty();) {
    const ssize_t written = write(pipe, rest.data(), rest.size());
    if (written <= 0) _exit(static_cast<int>(Code::kIo));
    rest.remove_prefix(written);
  }
  _exit(static_cast<int>(answer.status().code()));
}

std::string ReadToEnd(int pipe) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(pipe, piece.data(), piece.size())) > 0;) text.append(piece.data(), size);
  return text;
}

}  // namespace

Result<std::string> InChildProcess(const std::function<Result<std::string>()>& work) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return IoError("cannot make a pipe: ", std::strerror(errno));
  const pid_t child = fork();
  if (child == 0) AnswerAndExit(ends[1], CatchOutOfMemory(work));
  const int fork_error = errno;
  SignalCleanup::SetChild(child);
  close(ends[1]);
  std::string text = ReadToEnd(ends[0]);
  close(ends[0]);
  if (child < 0) return IoError("cannot start a process: ", std::strerror(fork_error));

  SignalCleanup::SetChild(0);  // it has closed the pipe by ending, and its number is about to be free
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) return IoError("the measuring process was ended: ", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) return Status(static_cast<Code>(WEXITSTATUS(status)), std::move(text));
  return text;
}

}  // namespace tare::tools
