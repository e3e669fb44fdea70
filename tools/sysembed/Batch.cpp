// SPDX-License-Identifier: MIT
//
// A limit can only end a whole process. So one worker process takes all the
// inputs, with threads that share what they learn of libraries, and reports as
// it goes. If it dies, each input that it had in hand is tried alone, and a new
// worker takes the rest.
//
// A report is a line of JSON: [INDEX] as an input is taken up, [INDEX, RESULT]
// when it is done, and a string that says which limit was met.

#include "Batch.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"
#include <csignal>
#include <set>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace sysembed {
namespace {

[[noreturn]] void work(const Batch &B, ArrayRef<std::string> Inputs, int Pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  raw_fd_ostream Out(Pipe, /*shouldClose=*/false, /*unbuffered=*/true);
  std::recursive_mutex Lock;
  auto Report = [&](const json::Value &Line) {
    std::string Text = formatv("{0}\n", Line);
    std::lock_guard Guard(Lock);
    Out << Text;
  };
  watchAfterFork([&](const std::string &Why) { Report(Why); });
  DefaultThreadPool Threads(hardware_concurrency(B.Threads));
  for (size_t Index = 0; Index < Inputs.size(); ++Index)
    Threads.async([&, Index] {
      Report(json::Array{Index});
      Report(json::Array{Index, B.Work(Inputs[Index])});
    });
  Threads.wait();
  _exit(0);
}

/// What a worker has left undone, by index.
struct Remains {
  std::set<size_t> InHand, Untouched;
  std::string Why;
};

Expected<Remains> supervise(const Batch &B, ArrayRef<std::string> Inputs) {
  std::array<int, 2> Pipe = {};
  pid_t Worker = pipe(Pipe.data()) ? -1 : fork();
  if (Worker < 0)
    return errorCodeToError(errnoAsErrorCode());
  if (!Worker)
    work(B, Inputs, Pipe[1]);
  close(Pipe[1]);

  Remains Left;
  for (size_t Index = 0; Index < Inputs.size(); ++Index)
    Left.Untouched.insert(Index);
  FILE *Reports = fdopen(Pipe[0], "r");
  char *Line = nullptr;
  for (size_t Room = 0; getline(&Line, &Room, Reports) > 0;) {
    // The last may be cut short.
    json::Value Report = expectedToStdOptional(json::parse(Line)).value_or("");
    const json::Array *About = Report.getAsArray();
    if (!About) {
      Left.Why = *Report.getAsString();
    } else if (size_t Index = *About->front().getAsUINT64();
               Left.Untouched.erase(Index)) {
      Left.InHand.insert(Index);
    } else {
      Left.InHand.erase(Index);
      B.Done(About->back());
    }
  }
  free(Line);
  fclose(Reports);
  int Status = 0;
  waitpid(Worker, &Status, 0);
  if (Left.Why.empty())
    Left.Why =
        std::string("the analysis ended: ") +
        (WIFSIGNALED(Status) ? strsignal(WTERMSIG(Status)) : "it failed");
  return Left;
}

} // namespace

Error Batch::run(std::vector<std::string> Inputs) const {
  while (!Inputs.empty()) {
    Expected<Remains> Left = supervise(*this, Inputs);
    if (!Left)
      return Left.takeError();
    if (Left->Untouched.size() == Inputs.size())
      return sysweir::failure(Left->Why);
    for (size_t Index : Left->InHand) {
      if (Left->InHand.size() == 1)
        Died(Inputs[Index], Left->Why);
      else if (Error E = run({Inputs[Index]}))
        return E;
    }
    std::vector<std::string> Rest;
    for (size_t Index : Left->Untouched)
      Rest.push_back(std::move(Inputs[Index]));
    Inputs = std::move(Rest);
  }
  return Error::success();
}

} // namespace sysembed
