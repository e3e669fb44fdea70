// SPDX-License-Identifier: MIT

#include "load/Scope.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sysweir {

StringRef Loaded::name() const { return sys::path::filename(Path); }

static std::string triplet(const Loaded &Any) {
  return archName(Any.object().image().arch()).str() + "-linux-gnu";
}

/// The paths that an entry of a search path, or a library's name, may mean.
std::vector<std::string> Scope::expand(StringRef Text,
                                       const Loaded &For) const {
  std::vector<std::string> Paths = {Text.str()};
  auto Replace = [&](const std::string &Name, ArrayRef<std::string> Values) {
    for (const std::string &Token : {"${" + Name + "}", "$" + Name}) {
      std::vector<std::string> Old = std::exchange(Paths, {});
      for (StringRef Path : Old) {
        SmallVector<StringRef> Parts;
        Path.split(Parts, Token);
        for (const std::string &Value :
             Values.take_front(Parts.size() > 1 ? Values.size() : 1))
          Paths.push_back(join(Parts, Value));
      }
    }
  };
  Replace("LIB", {"lib/" + triplet(For), "lib64", "lib"});
  Replace("PLATFORM", archName(For.object().image().arch()).str());
  for (std::string &Path : Paths)
    if (StringRef(Path).starts_with("/"))
      Path = Known.system().outer(Path);
  // For the program the kernel has followed the links.
  Replace("ORIGIN", sys::path::parent_path(&For == &program() ? For.File->path()
                                                              : For.Path)
                        .str());
  // The rest depends on the directory that the program is started in.
  erase_if(Paths, [](StringRef Path) { return !Path.starts_with("/"); });
  return Paths;
}

/// What comes before the cache and the system's directories.
std::vector<std::string> Scope::searchPath(const Loaded &For) const {
  std::vector<std::string> Path;
  auto Add = [&](std::optional<StringRef> List, const Loaded &Of) {
    for (StringRef Entry : split(List.value_or(""), ':'))
      append_range(Path, expand(Entry, Of));
  };
  if (IsMusl)
    append_range(Path, Options.LibraryPath);
  if (IsMusl || !For.object().Runpath)
    for (const Loaded *Up = &For; Up; Up = Up->NeededBy)
      if (IsMusl || !Up->object().Runpath)
        Add(Up->object().Runpath ? Up->object().Runpath : Up->object().Rpath,
            *Up);
  if (!IsMusl) {
    append_range(Path, Options.LibraryPath);
    Add(For.object().Runpath, For);
  }
  return Path;
}

std::vector<std::string> Scope::systemPath() const {
  std::string Own = triplet(program()),
              List = "/lib/" + Own + ":/usr/lib/" + Own +
                     ":/lib64:/usr/lib64:/lib:/usr/lib";
  if (IsMusl) {
    StringRef Name = program().object().Interpreter;
    List = Known.system().text(Known.system().outer(
        sys::path::parent_path(sys::path::parent_path(Name)) + "/etc/" +
        sys::path::filename(Name).split('.').first + ".path"));
    if (List.empty())
      List = (sys::path::parent_path(Name) + ":/lib:/usr/local/lib:/usr/lib")
                 .str();
  }
  SmallVector<StringRef> Entries;
  SplitString(List, Entries, ":\n");
  std::vector<std::string> Path;
  for (StringRef Entry : Entries)
    Path.push_back(Known.system().outer(Entry));
  return Path;
}

/// The loader passes over a library for another machine, and stops at a bad
/// one.
Expected<bool> Scope::tryFile(const std::string &Path, const Loaded &For,
                              bool IsVariant, Found &Out) {
  std::optional<std::string> Real = Known.system().resolve(Path);
  if (!Real)
    Missed.insert(Path);
  if (!Real || !sys::fs::is_regular_file(*Real))
    return false;
  for (Loaded &Earlier : Files) {
    if (Earlier.File->path() == *Real) {
      Out.push_back(&Earlier);
      return true;
    }
  }
  Expected<Module *> File = Known.open(*Real);
  if (!File) {
    std::string Problem = toString(File.takeError());
    if (Problem == Not64Bit || Problem == NotOurMachine)
      return false;
    return failure(printable(Known.system().inner(Path)) + ": " + Problem);
  }
  if ((*File)->object().image().arch() != For.object().image().arch())
    return false;
  Loaded &New =
      Files.emplace_back(Loaded{*File, Path, &For, IsVariant, HasStarted});
  Out.push_back(&New);
  Order.push_back(&New);
  return true;
}

/// Up to 2.36, glibc tries any of these names, nested in this order.
static std::vector<std::string> legacyVariants(const Root &System,
                                               const std::string &Directory) {
  std::vector<std::string> Found = {Directory};
  for (StringRef Name : {"tls", "haswell", "xeon_phi", "x86_64", "aarch64",
                         "avx512_1", "x86_64", "atomics"})
    for (size_t I = 0, Count = Found.size(); I < Count; ++I)
      if (std::string Below = Found[I] + "/" + Name.str();
          System.resolve(Below))
        Found.push_back(Below);
  Found.erase(Found.begin());
  return Found;
}

Expected<bool> Scope::tryDirectory(const std::string &Directory, StringRef Name,
                                   const Loaded &For, Found &Out) {
  // Which of them a process gets depends on its processor.
  std::vector<std::string> Variants;
  if (!IsMusl) {
    Variants = Known.system().list(Directory + "/glibc-hwcaps");
    append_range(Variants, legacyVariants(Known.system(), Directory));
  }
  for (const std::string &Variant : Variants)
    if (Expected<bool> Has =
            tryFile((Variant + "/" + Name).str(), For, true, Out);
        !Has)
      return Has;
  return tryFile((Directory + "/" + Name).str(), For, false, Out);
}

Expected<Scope::Found> Scope::search(StringRef Name, const Loaded &For) {
  Found Out;
  Error Failure = Error::success();
  auto IsDone = [&](Expected<bool> Has) {
    if (Has)
      return *Has;
    Failure = joinErrors(std::move(Failure), Has.takeError());
    return true;
  };
  auto InDirectories = [&](ArrayRef<std::string> Path) {
    return any_of(Path, [&](const std::string &Directory) {
      return IsDone(tryDirectory(Directory, Name, For, Out));
    });
  };
  auto InCache = [&] {
    return any_of(Known.cached(Name), [&](const Libraries::CacheEntry &Entry) {
      return IsDone(tryFile(Entry.Path, For, Entry.IsVariant, Out)) &&
             !Entry.IsVariant;
    });
  };

  if (Options.Link && Options.Link->Libraries.count(Name.str())) {
    if (Error E =
            tryFile(Options.Link->Libraries.at(Name.str()), For, false, Out)
                .takeError())
      return joinErrors(std::move(Failure), std::move(E));
    cantFail(std::move(Failure));
    return Out;
  }
  for (const std::string &Directory : Options.PossibleLibraryPath)
    if (!Name.contains('/'))
      IsDone(tryFile((Directory + "/" + Name).str(), For, true, Out));
  if (Name.contains('/'))
    (void)any_of(expand(Name, For), [&](const std::string &Path) {
      return IsDone(tryFile(Path, For, false, Out));
    });
  else if (!InDirectories(searchPath(For)) && (IsMusl || !InCache()) &&
           !(Options.Link && InDirectories(Options.Link->Directories)) &&
           !InDirectories(systemPath()) && !IsMusl)
    for (const std::string &Directory : Known.cacheDirectories())
      Missed.insert((Directory + "/" + Name).str());
  if (Failure)
    return std::move(Failure);
  return Out;
}

Expected<Scope::Found> Scope::find(StringRef Name, const Loaded &For) {
  if (IsMusl && is_contained({"libc", "libpthread", "librt", "libm", "libdl",
                              "libutil", "libxnet"},
                             Name.split('.').first))
    return Found{Loader};
  if (auto Earlier = ByName.find(Name); Earlier != ByName.end())
    return Earlier->second;
  Expected<Found> Result = search(Name, For);
  if (Result && !Result->empty()) {
    if (!Name.contains('$'))
      ByName[Name] = *Result;
    ByName.try_emplace(Result->back()->object().Soname, *Result);
  }
  return Result;
}

Error Scope::loadNeeds(size_t First) {
  for (size_t I = First; I < Files.size(); ++I) {
    for (StringRef Name : Files[I].object().Needed) {
      Expected<Found> Need = find(Name, Files[I]);
      if (!Need)
        return Need.takeError();
      if (Need->empty())
        return failure((I ? printable(Files[I].name()) + " needs " : "needs ") +
                       printable(Name) + ", which was not found: " +
                       (Options.Link ? "name its directory with -L"
                                     : "give --root or --library-path"));
      for (Loaded *Each : *Need) {
        Files[I].Needs.push_back(Each);
        if (!is_contained(Order, Each))
          Order.push_back(Each);
      }
    }
  }
  return Error::success();
}

void Scope::forget(size_t First) {
  for (; Files.size() > First; Files.pop_back()) {
    erase(Order, &Files.back());
    for (auto &Entry : make_early_inc_range(ByName))
      if (is_contained(Entry.second, &Files.back()))
        ByName.erase(Entry.first());
  }
}

Error Scope::start(Module &Program, StringRef Path) {
  Loaded &Main = Files.emplace_back(Loaded{&Program, Path.str(), nullptr});
  if (StringRef Name = Main.object().Interpreter; !Name.empty()) {
    Expected<Found> Result =
        search(Options.Link ? Options.Link->Loader : Name, Main);
    if (!Result)
      return Result.takeError();
    if (Result->empty() || Result->back() == &Main)
      return failure("its loader, " + printable(Name) +
                     ", was not found: give --root for a program of another "
                     "system");
    Loader = Result->back();
    ByName[Loader->object().Soname] = *Result;
    IsMusl = !Loader->object().definitions("__dls3").empty() ||
             Loader->name().starts_with("ld-musl");
  }
  // The loader's symbols come where a file first needs it.
  Order = {&Main};

  std::string Preloads =
      Loader && !IsMusl
          ? Known.system().text(Known.system().outer("/etc/ld.so.preload"))
          : "";
  SmallVector<StringRef> Names;
  for (StringRef Line : split(Preloads, '\n'))
    SplitString(Line.split('#').first, Names, " \t:");
  for (StringRef Name : Names) {
    Expected<Found> Result = find(Name, Main);
    if (!Result)
      return Result.takeError();
    append_range(Main.Needs, *Result);
  }
  if (Error E = loadNeeds(0))
    return E;
  if (Loader && !is_contained(Order, Loader))
    Order.push_back(Loader);
  HasStarted = true;
  return Error::success();
}

Expected<std::vector<const Loaded *>>
Scope::open(StringRef Name, const Loaded &From, bool IsTailCall) {
  size_t First = Files.size();
  auto Undo = make_scope_exit([&] { forget(First); });
  // musl searches as for the program, and glibc as for the return address.
  Expected<Found> Result = find(Name, IsMusl ? program() : From);
  for (size_t I = 0; Result && IsTailCall && !IsMusl && I < First; ++I) {
    Expected<Found> More = search(Name, Files[I]);
    if (!More)
      return More.takeError();
    for (Loaded *Each : *More)
      if (!is_contained(*Result, Each))
        Result->push_back(Each);
  }
  if (!Result)
    return Result.takeError();
  if (Error E = loadNeeds(First))
    return std::move(E);
  Undo.release();
  return std::vector<const Loaded *>(Result->begin(), Result->end());
}

Expected<std::vector<std::vector<const Loaded *>>>
Scope::interpose(ArrayRef<NamedLibrary> Named) {
  size_t First = Files.size();
  std::vector<std::vector<const Loaded *>> Result;
  for (const NamedLibrary &Library : Named) {
    StringRef Name = Library.Path;
    Found Own;
    if (Error E = Name.contains('/') ? tryFile(Known.system().locate(Name),
                                               program(), false, Own)
                                           .takeError()
                                     : find(Name, program()).moveInto(Own))
      return std::move(E);
    for (Loaded *File : Own) {
      File->IsOptional |= File->IsLate;
      // The loader takes a library that it has open for any need of its name.
      ByName.try_emplace(File->object().Soname, Own);
    }
    Result.emplace_back(Own.begin(), Own.end());
  }
  if (Error E = loadNeeds(First))
    return std::move(E);
  return Result;
}

SmallVector<Definition, 1> Scope::bind(const Loaded &From,
                                       const DynamicSymbol &Reference,
                                       bool SkipsOwn) const {
  SmallVector<Definition, 1> Result;
  // A late library may have asked to see itself first, and what it needs.
  if (Reference.IsDefined && (Reference.BindsToItself || From.IsLate))
    Result.push_back({&From, &Reference});
  bool IsSettled = Reference.BindsToItself;
  CachedHashStringRef Name(Reference.Name);
  for (const Loaded *In : Order) {
    if ((IsSettled && !In->IsOptional) ||
        (In == &From && (SkipsOwn || !Result.empty())))
      continue;
    for (uint32_t Index : In->object().definitions(Name)) {
      const DynamicSymbol &S = In->object().Symbols[Index];
      if (!IsMusl && !Reference.Version.empty() && !S.Version.empty() &&
          S.Version != Reference.Version)
        continue;
      Result.push_back({In, &S});
      // Late ones come in any order, and see each other or not.
      IsSettled |= !In->IsOptional && !In->IsLate && !From.IsLate &&
                   (!S.IsHidden || (!IsMusl && !Reference.Version.empty()));
    }
  }
  return Result;
}

} // namespace sysweir
