// SPDX-License-Identifier: MIT

#include "solve/reachability/Plugins.h"
#include "runtime/Libc.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {

void Plugins::readNameServices() {
  std::string Text = System.text(System.outer("/etc/nsswitch.conf"));
  for (StringRef Line : split(Text, '\n')) {
    auto [Key, Rest] = Line.split('#').first.split(':');
    std::string Database = Key.trim().split("_compat").first.lower();
    std::set<std::string> &Listed =
        Services[Database == "initgroups" ? "group" : Database];
    while (!Rest.empty()) {
      auto [Names, Action] = Rest.split('[');
      SmallVector<StringRef> Words;
      SplitString(Names, Words);
      for (StringRef Word : Words)
        Listed.insert(Word.str());
      Rest = Action.split(']').second;
    }
    if (Listed.count("compat"))
      Listed.insert("nis");
  }
  Services.try_emplace("hosts", std::set<std::string>{"dns"});
  Services.try_emplace("networks", std::set<std::string>{"dns"});
  Services.try_emplace("shadow", Services.lookup("passwd"));
  Services.try_emplace("gshadow", Services.lookup("group"));
}

Plugins::Plugins(const Root &System, Scope &Files, StockGraph &Graph)
    : System(System), Files(Files), Graph(Graph) {
  readNameServices();
  // glibc takes the address of all its built-in services, and looks up few.
  for (const Loaded &File : Files.files())
    if (Files.isLibc(File))
      for (const DynamicSymbol &S : File.object().Symbols)
        if (StringRef Name = S.Name; (Name.consume_front("_nss_files_") ||
                                      Name.consume_front("_nss_dns_")) &&
                                     !libc::databaseOf(Name).empty())
          Graph.withhold(File, S.Address);

  if (!Files.loader())
    return;
  // The loader's later stages, and what it takes from libc or the program.
  for (StringRef Name :
       {"__dls2b", "__dls3", "__libc_early_init", "malloc", "calloc", "realloc",
        "free", "pthread_mutex_lock", "pthread_mutex_unlock"})
    if (Files.isMusl() == Name.starts_with("__dls"))
      for (Definition D : Files.bind(*Files.loader(), {Name}))
        Graph.invoke({}, D);
}

Expected<std::vector<const Loaded *>> Plugins::open(StringRef Name,
                                                    Location From) {
  auto Found = Files.open(Name, *Graph[From.Node].In);
  if (Found)
    for (const Loaded *File : *Found)
      Graph.load(From, *File);
  return Found;
}

Error Plugins::useNameService(StringRef Function, Location From) {
  Consulted.insert(System.outer("/etc/nsswitch.conf"));
  std::set<std::string> Listed = Services.lookup(libc::databaseOf(Function));
  Listed.insert("files");
  for (const std::string &Service : Listed) {
    std::string Name = "_nss_" + Service + "_" + Function.str();
    bool IsBuiltIn = false;
    for (const Loaded &File : Files.files()) {
      if (Files.isLibc(File) && !File.object().definitions(Name).empty()) {
        Graph.lookUp(From, File, Name);
        IsBuiltIn = true;
      }
    }
    if (IsBuiltIn)
      continue;
    auto Found = open("libnss_" + Service + ".so.2", From);
    if (!Found)
      return Found.takeError();
    for (const Loaded *File : *Found)
      Graph.lookUp(From, *File, Name);
  }
  return Error::success();
}

Error Plugins::useConverters(Location From) {
  StringRef All = Graph[From.Node].In->object().wholeFile();
  size_t End = All.find(StringRef("/gconv\0", 7));
  if (End == StringRef::npos)
    return Error::success();
  std::string Directory =
      System.outer(All.slice(All.rfind('\0', End) + 1, End) + "/gconv");
  Consulted.insert(Directory);
  for (const std::string &Path : System.list(Directory)) {
    if (!StringRef(Path).ends_with(".so"))
      continue;
    auto Found = open(System.inner(Path), From);
    if (!Found)
      return Found.takeError();
    for (const Loaded *File : *Found)
      for (StringRef Name : {"gconv", "gconv_init", "gconv_end"})
        Graph.lookUp(From, *File, Name);
  }
  return Error::success();
}

Error Plugins::notice(StringRef Text, Location From) {
  if (Text == "gconv_init")
    return useConverters(From);
  if (!libc::databaseOf(Text).empty())
    return useNameService(Text, From);

  // For unwinding, and for international domain names. The routine that names
  // the library names its functions too.
  if (Text != "libgcc_s.so.1" && Text != "libidn2.so.0")
    return Error::success();
  auto Found = open(Text, From);
  if (!Found)
    return Found.takeError();
  const Node &User = Graph[From.Node];
  for (const Loaded *File : *Found)
    for (const Xref &L : User.Body->Xrefs)
      if (std::optional<StringRef> Name = User.In->object().stringAt(L.To))
        Graph.lookUp(From, *File, *Name);
  return Error::success();
}

/// A static program shows it by the name of one of glibc's variables.
static bool holdsGlibc(const Scope &Files, const Loaded &File) {
  if (Files.isMusl())
    return false;
  if (Files.loader() || &File != &Files.program())
    return File.object().Soname == "libc.so.6" ||
           File.name().starts_with("libnss_compat");
  return File.object().wholeFile().contains("GLIBC_TUNABLES");
}

Error Plugins::update() {
  DenseMap<const Loaded *, bool> IsGlibc;
  for (size_t End = Graph.nodes().size(); NodesSeen < End; ++NodesSeen) {
    const Node &N = Graph[NodesSeen];
    if (!N.Body)
      continue;
    auto [Known, IsNew] = IsGlibc.try_emplace(N.In);
    if (IsNew)
      Known->second = holdsGlibc(Files, *N.In);
    if (!Known->second)
      continue;
    for (const Xref &L : N.Body->Xrefs)
      if (std::optional<StringRef> Text = N.In->object().stringAt(L.To);
          Text && L.What == Xref::Address)
        if (Error E = notice(*Text, {NodeId(NodesSeen), L.From}))
          return E;
  }
  return Error::success();
}

} // namespace sysweir
