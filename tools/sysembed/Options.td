// SPDX-License-Identifier: MIT
//
// Each option, and the commands that take it.

include "llvm/Option/OptParser.td"

foreach command = ["Extract", "Inject", "Export", "Diff", "Embed", "Sign",
                   "Inspect", "Why", "Explain", "Refresh"] in
  def For#command : OptionVisibility;

// It may be given more than once.
def Repeats : OptionFlag;

defvar Extracting = [ForExtract, ForInject, ForExport, ForDiff, ForEmbed, ForWhy];
defvar Confining = [ForInject, ForEmbed];

class Switch<string name, list<OptionVisibility> commands>
    : Flag<["--"], name> {
  let Visibility = commands;
}

multiclass Valued<string name, list<OptionVisibility> commands,
                  string choices = "", list<OptionFlag> flags = [],
                  string prefix = "--"> {
  let Visibility = commands in {
    def NAME : Separate<[prefix], name>, Values<choices>, Flags<flags>;
    def NAME#_eq : Joined<[prefix], name#"=">, Alias<!cast<Option>(NAME)>;
  }
}

def help : Flag<["--"], "help">;
def : Flag<["-"], "h">, Alias<help>;

defm root : Valued<"root", !listconcat(Extracting, [ForInspect, ForRefresh, ForExplain])>;
defm dl_file : Valued<"dl-file", Extracting, "", [Repeats]>;
defm library_path : Valued<"library-path", Extracting, "", [Repeats]>;
defm call_graph : Valued<"call-graph", Extracting, "vacuumed,address-taken,direct">;
defm o : Valued<"o", [ForExtract, ForInject, ForExport, ForEmbed], "", [], "-">;
defm arch : Valued<"arch", [ForExport, ForDiff], "x86_64,aarch64">;
def json : Switch<"json", [ForExtract, ForInspect]>;

def functions : Switch<"functions", [ForExtract]>;
def "dump" : Switch<"dump", [ForExtract]>;
defm jobs : Valued<"jobs", [ForExtract]>;

defm action : Valued<"action", [ForInject, ForEmbed, ForExport], "kill,errno,log">;
def allow_incomplete : Switch<"allow-incomplete", [ForInject, ForEmbed, ForExport]>;
defm deny : Valued<"deny", [ForInject, ForEmbed, ForExport], "", [Repeats]>;
defm socket_families : Valued<"socket-families", [ForInject, ForEmbed, ForExport]>;
defm policy : Valued<"policy", Confining, "", [Repeats]>;
def spec_allow : Switch<"spec-allow", Confining>;

defm recipe : Valued<"recipe", [ForInject]>;
def linear : Switch<"linear", [ForInject]>;

defm layers : Valued<"layers", [ForEmbed]>;
defm log_layers : Valued<"log-layers", [ForEmbed]>;
def fallback : Switch<"fallback", [ForEmbed]>;
defm bpf : Valued<"bpf", [ForEmbed], "", [Repeats]>;
defm type : Valued<"type", [ForEmbed], "xfilter,seccomp">;
def add : Switch<"add", [ForEmbed]>;
def signed_children : Switch<"signed-children", [ForEmbed]>;

defm format : Valued<"format", [ForExport], "oci,kubernetes,systemd,minijail,sysfilter,denial">;
defm unit : Valued<"unit", [ForExport]>;
defm image : Valued<"image", [ForExport]>;
def require_known : Switch<"require-known", [ForExport]>;
defm name : Valued<"name", [ForExport]>;
def no_new_privileges : Switch<"no-new-privileges", [ForExport]>;
def allow_privileged : Switch<"allow-privileged", [ForExport]>;

defm old_root : Valued<"old-root", [ForDiff]>;
defm after : Valued<"after", [ForWhy]>;
defm key : Valued<"key", [ForSign]>;
def dot : Switch<"dot", [ForInspect]>;
def check : Switch<"check", [ForInspect]>;
