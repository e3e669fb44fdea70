// SPDX-License-Identifier: MIT

#include "Symbolizer.h"
#include "Commands.h"
#include "sysweir/Errors.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include <csignal>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr timeval Patience = {20, 0};
static constexpr rlim_t MostMemory = rlim_t(8) << 30;
static constexpr size_t LongestName = 4096;

/// The function, a newline, and the source line.
static std::string describe(symbolize::LLVMSymbolizer &Reader,
                            const std::string &Path, uint64_t Address) {
  std::optional<DIInliningInfo> Frames =
      expectedToStdOptional(Reader.symbolizeInlinedCode(Path, {Address}));
  // The outermost frame: the innermost is mostly libc's inline system call.
  DILineInfo Where = Frames && Frames->getNumberOfFrames()
                         ? Frames->getFrame(Frames->getNumberOfFrames() - 1)
                         : DILineInfo();
  auto Shown = [](StringRef Name) {
    return printable(Name).substr(0, LongestName);
  };
  std::string Text = Where.FunctionName == DILineInfo::BadString
                         ? ""
                         : Shown(Where.FunctionName);
  Text += '\n';
  if (Where.Line)
    Text += Shown(sys::path::filename(Where.FileName)) + ":" +
            std::to_string(Where.Line);
  return Text;
}

[[noreturn]] static void serve(int Socket, const std::string &Path) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_DUMPABLE, 0);
  // They would remove the parent's unfinished files.
  sys::unregisterHandlers();
  remove_bad_alloc_error_handler();
  close(STDERR_FILENO);
  rlimit Memory = {MostMemory, MostMemory};
  setrlimit(RLIMIT_DATA, &Memory);

  symbolize::LLVMSymbolizer Reader;
  for (uint64_t Address = 0; recv(Socket, &Address, sizeof(Address), 0) > 0;) {
    std::string Text = describe(Reader, Path, Address);
    send(Socket, Text.data(), Text.size(), 0);
  }
  _exit(0);
}

void Symbolizer::start() {
  std::array<int, 2> Ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, Ends.data()))
    return;
  Child = fork();
  if (!Child)
    serve(Ends[1], Path);
  close(Ends[1]);
  Socket = Ends[0];
  setsockopt(Socket, SOL_SOCKET, SO_RCVTIMEO, &Patience, sizeof(Patience));
}

void Symbolizer::stop() {
  if (Child > 0 && !kill(Child, SIGKILL))
    waitpid(Child, nullptr, 0);
  if (Socket >= 0)
    close(Socket);
}

Symbolizer::Place Symbolizer::at(uint64_t Address) {
  if (HasFailed)
    return {};
  if (!Child)
    start();
  std::array<char, 3 * LongestName> Reply;
  ssize_t Size = send(Socket, &Address, sizeof(Address), MSG_NOSIGNAL);
  if (Size > 0)
    Size =
        sys::RetryAfterSignal(-1, recv, Socket, Reply.data(), Reply.size(), 0);
  HasFailed = Size <= 0;
  if (HasFailed) {
    warn(printablePath(Path) +
         ": its debug information cannot be read, so addresses stand "
         "for names");
    return {};
  }
  auto [Function, Line] = StringRef(Reply.data(), Size).split('\n');
  return {Function.str(), Line.str()};
}

} // namespace sysembed
