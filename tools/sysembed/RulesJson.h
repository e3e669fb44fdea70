// SPDX-License-Identifier: MIT
//
// Rules and powers, as inspect and policy files have them.

#ifndef SYSEMBED_RULESJSON_H
#define SYSEMBED_RULESJSON_H

#include "sysweir/Rules.h"
#include "llvm/Support/JSON.h"

namespace sysembed {

/// The keys powers and socket_families.
void writePowers(llvm::json::OStream &Json, const sysweir::AllowedCalls &Calls);
/// The key arguments.
void writeArguments(llvm::json::OStream &Json,
                    const sysweir::AllowedCalls &Calls);
/// From the value of that key, for calls that \p Calls has already.
llvm::Error readArguments(const llvm::json::Value &Arguments,
                          sysweir::AllowedCalls &Calls);

/// Like "0x1 or 0x2", or "anything" for null. \p Whole is the argument's mask.
std::string describeRules(const sysweir::Rules *Choices, uint64_t Whole);

} // namespace sysembed

#endif
