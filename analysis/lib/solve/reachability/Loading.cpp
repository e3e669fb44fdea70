// SPDX-License-Identifier: MIT

#include "solve/reachability/Loading.h"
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
  auto All = Files.interpose(*Options.Libraries);
  if (!All)
    return All.takeError();
  for (auto [Named, Found] : zip_equal(*Options.Libraries, *All)) {
    if (Found.empty())
      return failure("the library " + printable(Named.Path) +
                     ", which --dl-file names, was not found");
    for (const Loaded *File : Found) {
      Graph.load({}, *File);
      if (Named.Symbols.empty())
        invokeExports({}, *File, "");
      for (const std::string &Symbol : Named.Symbols) {
        if (File->object().definitions(Symbol).empty())
          return failure(printable(Named.Path) + " does not export '" +
                         printable(Symbol) + "', which --dl-file names");
        invokeExports({}, *File, Symbol);
      }
    }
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
             " with a name that is known only at run time",
         Use.By);
}

void Loading::open(const NameUse &Use) {
  StringRef Name = Use.Name.value_or("");
  // A relative path depends on where the program is started.
  if (!Use.Name || (Name.contains('/') && Name[0] != '/' && Name[0] != '$'))
    return addUnnamed(Gap::Library, Use);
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

  Location From = Use.By.Where;
  for (const Loaded *File : *Libraries) {
    if (Asked.emplace(From.Node, From.At, File, "/").second)
      Graph.load(From, *File);
    Opened.insert(File);
    // dlsym cannot be told from any other function there.
    if (!Files.loader() && !Files.program().File->symbolMap().hasSymbols())
      invokeExports(From, *File, "");
  }
}

void Loading::lookUp(const NameUse &Use) {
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
  for (const NameUse &Use : findNames(Graph, libc::Openers))
    open(Use);
  for (const NameUse &Use : findNames(Graph, libc::Finders))
    lookUp(Use);
  for (auto [Id, N] : enumerate(Graph.nodes()))
    if (N.What == Node::File)
      checkSearch(Id);
  return std::exchange(Found, {});
}

} // namespace sysweir
