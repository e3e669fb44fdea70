// SPDX-License-Identifier: MIT

#include "Survey.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// By Extraction::Gap::Kind.
static constexpr StringLiteral KindNames[] = {
    "run-time syscall number", "run-time library", "run-time symbol",
    "foreign ABI", "direct call graph"};

json::Value Survey::entryFor(const SetPolicy &Set, const Extraction &Details) {
  Names Kinds;
  for (const Extraction::Gap &Gap : Details.Gaps)
    Kinds.insert(KindNames[Gap.What].str());
  // The linker's only kind.
  if (Kinds.empty() && !Set.Gaps.empty())
    Kinds.insert(KindNames[Extraction::Gap::Number].str());
  return json::Object{{"execs", Set.canExec()},
                      {"kinds", json::Array(Kinds)},
                      {"gaps", json::Array(Set.Gaps)},
                      {"callers", json::Array(Details.Callers)},
                      {"powers", json::Array(powersOf(Set.lessDenied()))},
                      {"syscalls", json::Array(Set.names())}};
}

void Survey::add(const json::Object &Entry) {
  auto Count = [&](Counts &To, StringRef Key) {
    for (const json::Value &Name : *Entry.getArray(Key))
      ++To[Name.getAsString()->str()];
    return Entry.getArray(Key)->size();
  };
  Execs += *Entry.getBoolean("execs");
  Count(GapKinds, "kinds");
  Complete += !Count(Gaps, "gaps");
  Count(Callers, "callers");
  Count(Powers, "powers");
  Sizes.insert(Count(Syscalls, "syscalls"));
}

void Survey::addFailure(StringRef Message) { Failures.insert(Message.str()); }

/// By nearest rank.
size_t Survey::sizeAt(unsigned Percentile) const {
  size_t Rank = divideCeil(Sizes.size() * Percentile, 100);
  return Sizes.empty() ? 0 : *std::next(Sizes.begin(), Rank ? Rank - 1 : 0);
}

static constexpr std::pair<StringLiteral, unsigned> Percentiles[] = {
    {"min", 0}, {"p10", 10}, {"median", 50}, {"p90", 90}, {"max", 100}};

void Survey::printJson(raw_ostream &Out) const {
  json::OStream Json(Out, 2);
  auto Table = [&](StringRef Key, const Counts &Rows) {
    Json.attributeObject(Key, [&] {
      for (const auto &[Name, Count] : Rows)
        Json.attribute(Name, Count);
    });
  };
  Json.object([&] {
    Json.attribute("version", PolicyFileVersion);
    Json.attribute("programs", Sizes.size() + Failures.size());
    Json.attribute("other_files", OtherFiles);
    Json.attribute("policies", Sizes.size());
    Json.attribute("complete", Complete);
    Json.attribute("can_exec", Execs);
    Json.attribute("failures", json::Array(Failures));
    Table("incomplete", GapKinds);
    Table("gaps", Gaps);
    Json.attributeObject("sizes", [&] {
      for (const auto &[Name, Percentile] : Percentiles)
        Json.attribute(Name, sizeAt(Percentile));
      Json.attribute("all", json::Array(Sizes));
    });
    Table("powers", Powers);
    Table("callers", Callers);
    Table("syscalls", Syscalls);
  });
  Out << '\n';
}

void Survey::printText(raw_ostream &Out) const {
  auto Table = [&](StringRef Title, const Counts &Rows, size_t Most) {
    std::vector<std::pair<int64_t, StringRef>> Sorted;
    for (const auto &[Key, Count] : Rows)
      Sorted.emplace_back(-Count, Key);
    sort(Sorted);
    if (!Rows.empty())
      Out << '\n' << Title << '\n';
    for (auto [Count, Key] : ArrayRef(Sorted).take_front(Most))
      Out << formatv("  {0,6} {1,7:P1}  {2}\n", -Count,
                     double(-Count) / double(Sizes.size()), Key);
    if (Rows.size() > Most)
      Out << "  and " << Rows.size() - Most << " more, which --json lists\n";
  };
  Out << Sizes.size() + Failures.size() << " programs, and " << OtherFiles
      << " other files\n"
      << Sizes.size() << " have a policy; " << Complete
      << " of those are complete, and " << Execs << " can exec\nCalls allowed:";
  for (const auto &[Name, Percentile] : Percentiles)
    Out << (Percentile ? ", " : " ") << Name << ' ' << sizeAt(Percentile);
  Out << '\n';
  if (!Failures.empty())
    Out << "\nNo policy\n";
  for (const std::string &Message : Failures)
    Out << "  " << Message << '\n';
  Table("Programs that have each power", Powers, SIZE_MAX);
  Table("Incomplete, by kind", GapKinds, SIZE_MAX);
  Table("Incomplete, by cause", Gaps, 10);
  Table("Files that make system calls, and the programs in which they do",
        Callers, 20);
  Table("Programs that can reach each call", Syscalls, SIZE_MAX);
}

} // namespace sysembed
