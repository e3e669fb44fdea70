// SPDX-License-Identifier: MIT
//
// The command line, as Options.td describes it.

#ifndef SYSEMBED_OPTIONS_H
#define SYSEMBED_OPTIONS_H

#include "llvm/Option/OptTable.h"
#include "llvm/Support/Error.h"
#include <map>

namespace sysembed {

enum OptionId : uint8_t {
  OPT_INVALID,
#define OPTION(...) LLVM_MAKE_OPT_ID(__VA_ARGS__),
#include "SysembedOptions.inc"
#undef OPTION
};

/// The lowest bit is LLVM's, for the options of all commands.
enum CommandBit : uint16_t {
  ForExtract = 1 << 1,
  ForInject = 1 << 2,
  ForExport = 1 << 3,
  ForDiff = 1 << 4,
  ForEmbed = 1 << 5,
  ForSign = 1 << 6,
  ForInspect = 1 << 7,
  ForWhy = 1 << 8,
  ForExplain = 1 << 9,
  ForRefresh = 1 << 10,
};

struct Arguments {
  std::vector<llvm::StringRef> Operands;
  /// Those that were given, with their values in order.
  std::map<OptionId, std::vector<llvm::StringRef>> Options;

  bool has(OptionId Id) const { return Options.count(Id); }
  llvm::ArrayRef<llvm::StringRef> values(OptionId Id) const {
    return has(Id) ? llvm::ArrayRef(Options.at(Id)) : std::nullopt;
  }
  llvm::StringRef value(OptionId Id) const {
    return has(Id) ? values(Id).front() : "";
  }
};

/// The result points into \p Words.
llvm::Expected<Arguments> parseArguments(CommandBit Command,
                                         llvm::ArrayRef<const char *> Words);
bool takes(unsigned Commands, OptionId Id);
llvm::StringRef spelling(OptionId Id);

} // namespace sysembed

#endif
