// SPDX-License-Identifier: MIT

#include "Watchdog.h"
#include "Commands.h"
#include "sysweir/Errors.h"
#include "sysweir/Root.h"
#include "llvm/Support/Signals.h"
#include <atomic>
#include <fcntl.h>
#include <mutex>
#include <thread>
#include <unistd.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

/// A base, and so much more for each MiB of programs and libraries.
struct Limit {
  uint64_t Base, PerMiB;
  StringLiteral Unit;

  uint64_t now() const { return Base + (PerMiB * elfBytesRead() >> 20); }
};
constexpr Limit Time = {10, 4, "s of processor time"},
                Memory = {1024, 64, "MiB of memory"};

/// Without the pages of files, which cost nothing to drop.
uint64_t residentMiB() {
  std::array<char, 128> Text = {};
  int File = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (File < 0)
    return 0;
  uint64_t Resident = 0, OfFiles = 0;
  if (read(File, Text.data(), Text.size() - 1) > 0) {
    StringRef Rest = StringRef(Text.data()).split(' ').second;
    Rest.consumeInteger(10, Resident);
    Rest.ltrim().split(' ').first.getAsInteger(10, OfFiles);
  }
  close(File);
  return (Resident - OfFiles) * getpagesize() >> 20;
}

class Watchdog {
public:
  /// Never destroyed, as its thread runs until the process ends.
  static Watchdog &get() {
    static Watchdog &Only = *new Watchdog();
    return Only;
  }

  std::list<std::string>::iterator add(StringRef Input) {
    std::lock_guard Guard(Lock);
    Started = clock();
    return Inputs.emplace(Inputs.end(), Input);
  }
  void remove(std::list<std::string>::iterator Entry) {
    std::lock_guard Guard(Lock);
    Inputs.erase(Entry);
  }
  void start(std::function<void(const std::string &)> Instead = nullptr) {
    Report = std::move(Instead);
    Started = clock();
    std::thread([this] { watch(); }).detach();
  }

private:
  Watchdog() {
    install_bad_alloc_error_handler(
        [](void *, const char *, bool) { get().refuse("out of memory"); });
    start();
  }

  [[noreturn]] void watch() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
      check(Time, (clock() - Started) / CLOCKS_PER_SEC);
      check(Memory, residentMiB());
    }
  }

  void check(const Limit &L, uint64_t Used) {
    if (Used >= L.now())
      refuse("too complex: past the limit of " + Twine(L.now()) + " " + L.Unit +
             " for input of this size. If it is a real program, give a "
             "--policy for it and report this as a bug");
  }

  [[noreturn]] void refuse(const Twine &Why) {
    Lock.lock();
    // The first is the command's own.
    if (Report)
      Report(Why.str());
    else
      errs() << "sysembed: error: "
             << printable(join(drop_begin(Inputs, Inputs.size() > 1), " or "))
             << ": " << Why << '\n';
    sys::RunInterruptHandlers();
    _exit(ErrorStatus);
  }

  std::function<void(const std::string &)> Report;
  std::recursive_mutex Lock;
  std::list<std::string> Inputs;
  std::atomic<clock_t> Started = 0;
};

} // namespace

Watched::Watched(StringRef Input)
    : Entry(Watchdog::get().add(sysweir::printablePath(Input))) {}
Watched::~Watched() { Watchdog::get().remove(Entry); }

void watchAfterFork(std::function<void(const std::string &Why)> Report) {
  forgetElfBytesRead();
  Watchdog::get().start(std::move(Report));
}

} // namespace sysembed
