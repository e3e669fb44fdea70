// SPDX-License-Identifier: MIT
//
// The candidates are the libraries that the opener's strings or its
// .note.dlopen name, what the directories among its strings hold, what its
// configuration names, and the plug-ins that import its symbols or export those
// that it looks up.

#include "solve/reachability/Discovery.h"
#include "runtime/Conventions.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sysweir {

static SmallVector<StringRef, 0> wordsOf(StringRef Text) {
  SmallVector<StringRef, 0> Words;
  SplitString(Text, Words, StringRef("\0 \t\r\n:;,=\"'[]", 13));
  return Words;
}

static StringRef sectionOf(const Loaded &File, StringRef Name) {
  Range Where = File.object().section(Name);
  return toStringRef(
      File.object().contents(Where.Begin).take_front(Where.End - Where.Begin));
}

static bool namesLibrary(StringRef Word) {
  StringRef Name = sys::path::filename(Word);
  return !Name.starts_with(".") && Word.find_first_of("%?*$") == Word.npos &&
         (Name.ends_with(".so") || Name.contains(".so."));
}

/// "sasl" for libsasl2.so.2.
static StringRef stemOf(const Loaded &File) {
  StringRef Name = File.name();
  Name.consume_front("lib");
  return Name.take_while(isAlpha);
}

std::vector<std::string> Discovery::below(StringRef Directory) {
  std::vector<std::string> Paths = sharedObjectsBelow(System, Directory);
  Consulted.insert(Directory.str());
  for (const std::string &Path : Paths)
    Consulted.insert(sys::path::parent_path(Path).str());
  return Paths;
}

std::optional<std::vector<std::string>> Discovery::expand(StringRef Named) {
  if (!Named.contains('/'))
    return std::nullopt;
  std::string Path = System.locate(Named);
  if (std::optional<std::string> Real = System.resolve(Path))
    return sys::fs::is_directory(*Real) ? std::optional(below(Path))
                                        : std::nullopt;
  if (Named.find_first_of("*?[") == Named.npos)
    return std::nullopt;
  // The root's files come before this machine's of the same names.
  std::vector<std::string> Paths = Named.starts_with("/")
                                       ? System.match(System.outer(Named))
                                       : std::vector<std::string>();
  if (Paths.empty())
    Paths = System.match(Path);
  for (const std::string &Each : Paths)
    Consulted.insert(sys::path::parent_path(Each).str());
  return Paths;
}

/// \p Text may be a format, of which only the start counts.
void Discovery::addDirectory(StringRef Text, const Loaded &Namer,
                             std::set<std::string> &Directories) {
  size_t Hole = Text.find_first_of("%?*$");
  SmallString<128> Inner =
      Hole == Text.npos ? Text : Text.take_front(Text.rfind('/', Hole));
  sys::path::remove_dots(Inner, /*remove_dot_dot=*/true);
  if (Inner.count('/') < 2 || isSystemLibraryDirectory(Inner) ||
      isSystemLibraryDirectory((Inner + "/lib").str()))
    return;
  bool IsOfLibraries =
           Inner.str().contains("/lib") && !Inner.starts_with("/var/"),
       IsFormat = Hole != Text.npos && Text.substr(Hole).contains(".so");
  std::string Path = System.outer(Inner);
  std::optional<std::string> Real = System.resolve(Path);
  if (Real && !sys::fs::is_directory(*Real))
    return;
  StringRef Last = sys::path::filename(Inner);
  // It may be empty or absent today, and get a plug-in tomorrow.
  bool LooksSo = IsFormat ||
                 (IsOfLibraries &&
                  (Inner.str().contains("-linux-") || Last.contains("plugin") ||
                   Last.contains("module") || Last == stemOf(Namer)));
  if (LooksSo ||
      (IsOfLibraries ? !sharedObjectsBelow(System, Path).empty()
                     : !Inner.starts_with("/proc/") && !Last.ends_with("bin") &&
                           !System.match(Path + "/*.so").empty()))
    Directories.insert(Inner.str().str());
}

void Discovery::addName(StringRef Name, Candidates &Found) {
  Found.Names.insert(Name.str());
  Found.Grounds.insert("the libraries that it names");
}

void Discovery::readStrings(const Loaded &Namer,
                            std::set<std::string> &Directories,
                            Candidates &Found) {
  for (StringRef Word : wordsOf(sectionOf(Namer, ".note.dlopen")))
    if (namesLibrary(Word))
      addName(Word, Found);
  for (StringRef Text : split(sectionOf(Namer, ".rodata"), '\0')) {
    // A message that mentions a library is no name.
    if (namesLibrary(Text) && wordsOf(Text).size() == 1 &&
        (Text.starts_with("lib") || Text.starts_with("/")))
      addName(Text, Found);
    else if (Text.contains('/'))
      for (StringRef Word : wordsOf(Text))
        if (Word.starts_with("/"))
          addDirectory(Word, Namer, Directories);
  }
}

void Discovery::readConfiguration(StringRef Patterns,
                                  const std::set<std::string> &Directories,
                                  Candidates &Found) {
  for (StringRef Pattern : wordsOf(Patterns)) {
    // A new file that matches changes the directory above the wildcard.
    size_t Wildcard = Pattern.find('*');
    Consulted.insert(
        System.outer(Wildcard == Pattern.npos
                         ? Pattern
                         : Pattern.take_front(Pattern.rfind('/', Wildcard))));
    for (const std::string &File : System.match(System.outer(Pattern))) {
      Consulted.insert(File);
      std::string Text = System.text(File);
      for (StringRef Line : split(Text, '\n')) {
        for (StringRef Word : wordsOf(Line.split('#').first)) {
          if (!namesLibrary(Word))
            continue;
          Found.Names.insert(Word.str());
          for (const std::string &Directory : Directories)
            if (!Word.starts_with("/"))
              Found.Names.insert(Directory + "/" + Word.str());
        }
      }
    }
    Found.Grounds.insert("what its configuration names");
  }
}

void Discovery::addIndexed(const IndexedPlugin &Plugin, Candidates &Found) {
  Found.Names.insert(System.inner(Plugin.Path));
  Consulted.insert(sys::path::parent_path(Plugin.Path).str());
}

bool Discovery::isProvidedTo(const ElfObject &Plugin, StringRef Symbol) {
  for (StringRef Name : Plugin.Needed)
    for (const Libraries::CacheEntry &Entry : Known.cached(Name))
      if (auto Need = expectedToStdOptional(
              Known.open(System.resolve(Entry.Path).value_or("")));
          Need && !(*Need)->object().definitions(Symbol).empty())
        return true;
  return false;
}

void Discovery::addImporters(const Loaded &Opener, Candidates &Found) {
  const ElfObject &Own = Opener.object();
  // A program has its own copy of a library's variables, such as stdout.
  auto IsOnlyOwn = [&](const DynamicSymbol &S) {
    return !S.IsDefined && !Own.definitions(S.Name).empty() &&
           none_of(Files.files(), [&](const Loaded &Other) {
             return &Other != &Opener && !Other.IsLate &&
                    !Other.object().definitions(S.Name).empty();
           });
  };
  for (const IndexedPlugin &Plugin : Known.plugins()) {
    const ElfObject &Object = *Plugin.Object;
    // A symbol with a version is that of a library which it needs.
    auto IsAlone = [&](const DynamicSymbol &S) {
      return S.Version.empty() && IsOnlyOwn(S) && !isProvidedTo(Object, S.Name);
    };
    if (Object.image().arch() != Own.image().arch() ||
        is_contained(Object.Needed, Own.Soname) ||
        none_of(Object.Symbols, IsAlone))
      continue;
    addIndexed(Plugin, Found);
    Found.Grounds.insert("the plug-ins that import its symbols");
    Found.HasPlugins = true;
  }
}

Candidates Discovery::byItself(const Loaded &Opener) {
  const Convention *Row = conventionOf(Opener.object().Soname);
  Candidates Found;
  std::set<std::string> Directories;
  readStrings(Opener, Directories, Found);
  if (Row && Row->What == Convention::ForItsUsers)
    for (const Loaded &User : Files.files())
      if (is_contained(User.Needs, &Opener))
        readStrings(User, Directories, Found);
  if (Row)
    readConfiguration(Row->Names, Directories, Found);
  Found.HasPlugins = !Directories.empty();
  if (!Row)
    addImporters(Opener, Found);
  if (Row && Row->What == Convention::Configured)
    return Found;
  for (const std::string &Directory : Directories) {
    Found.Grounds.insert(printable(Directory));
    for (const std::string &Path : below(System.outer(Directory)))
      Found.Names.insert(System.inner(Path));
  }
  return Found;
}

Candidates Discovery::of(const Loaded &Opener,
                         const std::set<StringRef> &Symbols) {
  const Convention *Row = conventionOf(Opener.object().Soname);
  auto &[Size, Own] = Earlier[&Opener];
  if (!Size || (Row && Size != Files.files().size()))
    Own = byItself(Opener);
  Size = Files.files().size();
  // A program's user may name a plug-in anywhere, such as one just built.
  if (Own.HasPlugins || Symbols.empty() || &Opener == &Files.program())
    return Own;
  Candidates Found = Own;
  Found.Grounds.insert("the plug-ins that export " +
                       printable(*Symbols.begin()));
  for (const IndexedPlugin &Plugin : Known.plugins())
    if (any_of(Symbols, [&](StringRef Name) {
          return !Plugin.Object->definitions(Name).empty();
        }))
      addIndexed(Plugin, Found);
  return Found;
}

const std::set<StringRef> &Discovery::symbolsNamedBy(const Loaded &Caller) {
  constexpr size_t ShortestTail = 8, LongestTail = 64;
  auto [Own, IsNew] = Named.try_emplace(&Caller);
  if (!IsNew)
    return Own->second;
  auto Try = [&, &Symbols = Own->second](StringRef Name) {
    if (any_of(Files.files(), [&](const Loaded &File) {
          return !File.object().definitions(Name).empty();
        }))
      Symbols.insert(Name);
  };
  for (StringRef Text : split(sectionOf(Caller, ".rodata"), '\0')) {
    if (!Text.empty())
      Try(Text);
    // Rust ends no string but those that it gives to libc.
    for (Text = Text.take_back(LongestTail); Text.size() >= ShortestTail;
         Text = Text.drop_front())
      Try(Text);
  }
  return Own->second;
}

std::string Discovery::suggestFor(const Loaded &Opener) {
  constexpr size_t Most = 3, ShortestStem = 3;
  std::set<std::string> Places;
  StringRef Beside = sys::path::parent_path(Opener.Path), Stem = stemOf(Opener);
  if (!isSystemLibraryDirectory(System.inner(Beside)) &&
      !System.match(Beside.str() + "/*.so").empty())
    Places.insert(printable(System.inner(Beside)) + "/*.so");
  for (const IndexedPlugin &Plugin : Known.plugins())
    if (std::string Place = System.inner(sys::path::parent_path(Plugin.Path));
        Places.size() < Most && Stem.size() >= ShortestStem &&
        StringRef(Place).contains("/" + Stem.str()))
      Places.insert(printable(Place));
  return Places.empty() ? "" : "; it may mean " + join(Places, " or ");
}

} // namespace sysweir
