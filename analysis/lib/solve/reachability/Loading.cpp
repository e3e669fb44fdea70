// SPDX-License-Identifier: MIT

#include "solve/reachability/Loading.h"
#include "runtime/Conventions.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir {

/// All of them if \p Name is empty.
void Loading::invokeExports(Location From, const Loaded &In, StringRef Name) {
  const ElfObject &Object = In.object();
  if ((!Name.empty() && Object.definitions(Name).empty()) ||
      !Asked.emplace(From.Node, From.At, &In, Name).second)
    return;
  Graph.lookUp(From, In, Name);
  for (const DynamicSymbol &S : Object.Symbols)
    if (Name.empty() && S.IsDefined)
      Graph.invoke(From, {&In, &S});
}

Error Loading::addNamedLibraries() {
  if (!Options.Libraries)
    return Error::success();
  std::vector<NamedLibrary> Listed;
  std::vector<std::pair<std::string, const NamedLibrary *>> Matched;
  for (const NamedLibrary &Named : *Options.Libraries) {
    std::optional<std::vector<std::string>> Paths = Search.expand(Named.Path);
    if (!Paths)
      Listed.push_back(Named);
    else if (Paths->empty())
      return failure(printable(Named.Path) +
                     ", which --dl-file names, has no library");
    for (std::string &Path : Paths.value_or(std::vector<std::string>()))
      Matched.emplace_back(std::move(Path), &Named);
  }
  auto Use = [&](const Loaded &File, const NamedLibrary &Named) {
    Graph.load({}, File);
    if (Named.Symbols.empty())
      invokeExports({}, File, "");
    for (const std::string &Symbol : Named.Symbols)
      invokeExports({}, File, Symbol);
  };
  auto All = Files.interpose(Listed);
  if (!All)
    return All.takeError();
  for (auto [Named, Found] : zip_equal(Listed, *All)) {
    if (Found.empty())
      return failure("the library " + printable(Named.Path) +
                     ", which --dl-file names, was not found");
    for (const Loaded *File : Found) {
      for (const std::string &Symbol : Named.Symbols)
        if (File->object().definitions(Symbol).empty())
          return failure(printable(Named.Path) + " does not export '" +
                         printable(Symbol) + "', which --dl-file names");
      Use(*File, Named);
    }
  }
  // Of many, some may be another program's, or lack the symbols.
  for (const auto &[Path, Named] : Matched) {
    auto Some = Files.interpose(NamedLibrary{Path});
    if (!Some)
      return Some.takeError();
    for (const Loaded *File : Some->front())
      Use(*File, *Named);
  }
  return Error::success();
}

/// With a list of libraries the user vouches for all of these.
void Loading::addGap(Gap::Kind What, const Twine &Text, const ReachingDef &By) {
  if (Options.Libraries)
    Found.add({Claim::Waived, 0, Text.str()}, By);
  else
    Found.addGap(What, Text, By);
}

void Loading::addUnnamed(Gap::Kind What, const NameUse &Use) {
  addGap(What,
         Graph.describe(Use.call()) + " calls " + Use.Function +
             " with a name that is known only at run time" +
             (What == Gap::Library && !Options.Libraries
                  ? Search.suggestFor(callerOf(Use))
                  : ""),
         Use.By);
}

const Candidates *Loading::candidatesOf(const Loaded &Opener) {
  if (Options.Libraries || !Files.loader())
    return nullptr;
  auto [Known, IsNew] = Discovered.try_emplace(&Opener);
  if (auto Symbols = Wanted.find(&Opener); IsNew)
    Known->second = Search.of(
        Opener, Symbols == Wanted.end()
                    ? std::set<StringRef>()
                    : Symbols->second.value_or(std::set<StringRef>()));
  return Known->second.Grounds.empty() ? nullptr : &Known->second;
}

void Loading::load(const NameUse &Use, ArrayRef<const Loaded *> Libraries) {
  Location From = Use.By.Where;
  for (const Loaded *File : Libraries) {
    if (Asked.emplace(From.Node, From.At, File, "/").second)
      Graph.load(From, *File);
    Opened.insert(File);
    OpenedBy[&callerOf(Use)].insert(File);
    // dlsym cannot be told from any other function there.
    if (!Files.loader() && !Files.program().File->symbolMap().hasSymbols())
      invokeExports(From, *File, "");
  }
}

void Loading::openUnnamed(const NameUse &Use) {
  const Loaded &Opener = callerOf(Use);
  const Candidates *All = candidatesOf(Opener);
  if (!All)
    return addUnnamed(Gap::Library, Use);
  Found.add({Claim::Assumed, 0,
             printable(Opener.name()) +
                 " loads only these: " + join(All->Grounds, ", ")},
            Use.By);
  for (const std::string &Name : All->Names) {
    auto [Known, IsNew] = Tried.try_emplace({&Opener, Name});
    // dlopen would fail on the same ones.
    if (IsNew)
      Known->second = expectedToStdOptional(Files.open(Name, Opener))
                          .value_or(Known->second);
    load(Use, Known->second);
  }
}

void Loading::open(const NameUse &Use) {
  StringRef Name = Use.Name.value_or("");
  OpenedBy[&callerOf(Use)];
  // A relative path depends on where the program is started.
  if (!Use.Name || (Name.contains('/') && Name[0] != '/' && Name[0] != '$'))
    return openUnnamed(Use);
  if (Name.empty() || Name.starts_with("libc.so"))
    OpenGlobalScope.insert(&callerOf(Use));
  if (Name.empty())
    return;
  const Node &Caller = Graph[Use.call().Node];
  bool IsTailCall =
      !is_contained({Instruction::Call, Instruction::IndirectCall},
                    Caller.In->File->machine().decode(Use.call().At).What);
  auto Libraries = Files.open(Name, *Caller.In, IsTailCall);
  if (!Libraries || Libraries->empty())
    return Found.add({Claim::Note, 0,
                      "it may open " + printable(Name) +
                          ", which is left out: " +
                          (Libraries ? "it is not installed"
                                     : toString(Libraries.takeError()))},
                     Use.By);

  load(Use, *Libraries);
}

/// A constant handle is RTLD_DEFAULT or RTLD_NEXT, which lead into libc too.
bool Loading::mayBeGlobal(const NameUse &Use) const {
  Reg Handle = callerOf(Use).File->machine().convention().Arguments[0];
  return any_of(reachingDefsAt(Graph, Use.call(), Handle),
                [](const ReachingDef &By) { return By.Value.has_value(); });
}

/// Returns whether anything tells what it looks up.
bool Loading::lookUpUnnamed(const NameUse &Use) {
  const Loaded &Caller = callerOf(Use);
  auto Assume = [&](StringRef What) {
    Found.add({Claim::Assumed, 0,
               printable(Caller.name()) + " looks up only " + What.str()},
              Use.By);
  };
  const Candidates *All =
      OpenedBy.count(&Caller) ? candidatesOf(Caller) : nullptr;
  // In the global scope, one who has plug-ins looks for those that are built
  // in.
  if (All && (All->HasPlugins || !mayBeGlobal(Use))) {
    Assume("symbols of what it loads, and of the program");
    // In the order of the scope, which pointers do not have.
    for (const Loaded &File : Files.files())
      if (&File == &Files.program() ||
          (OpenedBy[&Caller].count(&File) && !Files.isLibc(File)))
        invokeExports(Use.By.Where, File, "");
    return true;
  }
  if (Options.Libraries || !Files.loader() || !mayBeGlobal(Use) ||
      Search.symbolsNamedBy(Caller).empty())
    return false;
  Assume("the symbols that it names");
  for (StringRef Name : Search.symbolsNamedBy(Caller))
    for (const Loaded &File : Files.files())
      invokeExports(Use.By.Where, File, Name);
  return true;
}

/// It serves a foreign-function interface, or searches the global scope.
bool Loading::mayFindAnything(const NameUse &Use) const {
  const Loaded &Caller = callerOf(Use);
  if (Use.Name || (Options.Libraries && !Options.Link) ||
      conventionOf(Caller.object().Soname))
    return false;
  return OpenGlobalScope.count(&Caller) || mayBeGlobal(Use) ||
         any_of(Caller.object().Symbols,
                [](const DynamicSymbol &S) { return S.Name == "ffi_call"; });
}

bool Loading::widen() {
  return IsWide =
             any_of(findNames(Graph, libc::Finders), [&](const NameUse &Use) {
               return mayFindAnything(Use) || (Options.Link && !Use.Name);
             });
}

std::vector<Definition> Loading::lookedUp() const {
  std::set<std::pair<const Loaded *, StringRef>> Names;
  for (const auto &[Node, At, In, Name] : Asked)
    Names.emplace(In, Name);
  std::vector<Definition> All;
  for (const Loaded &In : Files.files())
    for (const DynamicSymbol &S : In.object().Symbols)
      if (S.IsDefined && (Names.count({&In, ""}) || Names.count({&In, S.Name})))
        All.push_back({&In, &S});
  return All;
}

void Loading::lookUp(const NameUse &Use) {
  // A link has seen no plug-in, and a handle may be that of any of its
  // libraries.
  if (IsWide && !Use.Name) {
    bool FindsAnything = mayFindAnything(Use);
    for (const Loaded &File : Files.files())
      if (FindsAnything || (Options.Link && !Files.isLibc(File)))
        invokeExports(Use.By.Where, File, "");
  }
  if (!Use.Name && lookUpUnnamed(Use))
    return;
  if (!Use.Name)
    addUnnamed(Gap::Symbol, Use);
  for (const Loaded &File : Files.files())
    if (Use.Name ? !Use.Name->empty() : File.IsLate && Opened.count(&File))
      invokeExports(Use.By.Where, File, Use.Name.value_or(""));
}

static bool searchesWorkingDirectory(const ElfObject &Object) {
  StringRef List = Object.Runpath.value_or(Object.Rpath.value_or(""));
  return !List.empty() && any_of(split(List, ':'), [](StringRef Entry) {
    return !Entry.starts_with("/") && !Entry.starts_with("$ORIGIN") &&
           !Entry.starts_with("${ORIGIN}");
  });
}

void Loading::checkSearch(NodeId File) {
  const ElfObject &Object = Graph[File].In->object();
  if (Options.LibraryPath.empty() && searchesWorkingDirectory(Object))
    addGap(Gap::Library,
           Graph.describe({File}) +
               " looks for libraries relative to the working directory",
           {{File}});
  for (StringRef Name : Object.Unusual)
    addGap(Gap::Library,
           Graph.describe({File}) + " names " + printable(Name) +
               " as an audit or filter library",
           {{File}});
}

Claims Loading::update() {
  std::vector<NameUse> Lookups = findNames(Graph, libc::Finders);
  for (const NameUse &Use : Lookups) {
    auto &Symbols =
        Wanted.try_emplace(&callerOf(Use), std::in_place).first->second;
    if (!Use.Name)
      Symbols.reset();
    else if (Symbols && none_of(Files.files(), [&](const Loaded &File) {
               return !File.IsLate &&
                      !File.object().definitions(*Use.Name).empty();
             }))
      Symbols->insert(*Use.Name);
  }
  Discovered.clear();
  for (const NameUse &Use : findNames(Graph, libc::Openers))
    open(Use);
  for (const NameUse &Use : Lookups)
    lookUp(Use);
  for (auto [Id, N] : enumerate(Graph.nodes()))
    if (N.What == Node::File)
      checkSearch(Id);
  return std::exchange(Found, {});
}

} // namespace sysweir
