// SPDX-License-Identifier: MIT
//
// What is known of our libunwind.

#ifndef SYSWEIR_LIB_RUNTIME_UNWINDER_H
#define SYSWEIR_LIB_RUNTIME_UNWINDER_H

#include "runtime/Musl.h"

namespace sysweir::unwinder {

using musl::Role;

/// Loads the registers of an outer frame, and so goes to a landing pad.
inline constexpr Role Resumes = {Role::Assembly,
                                 "__libunwind_Registers_x86_64_jumpto "
                                 "__libunwind_Registers_arm64_jumpto"};

/// Any unwinder has them.
inline constexpr Role Throws = {Role::Any,
                                "_Unwind_RaiseException _Unwind_ForcedUnwind"};

/// With these, other code could resume a frame somewhere else. Each has those
/// that may call it.
inline constexpr std::pair<Role, Role> Steering[] = {
    {{Role::Compiled, "__unw_resume"},
     {Role::Compiled,
      "unwind_phase2 unwind_phase2_forced _Unwind_RaiseException "
      "_Unwind_Resume _Unwind_ForcedUnwind"}},
    {{Role::Compiled, "_Unwind_SetIP"},
     {Role::Any,
      "__gxx_personality_v0 __gcc_personality_v0 rust_eh_personality"}}};

/// It leaves its frame in a way that its instructions do not show, so those are
/// not lifted.
inline bool isOpaque(const Module &In, uint64_t Entry) {
  return musl::is(Resumes, In, Entry) || musl::is(musl::Longjmp, In, Entry) ||
         musl::is(musl::EntersProgram, In, Entry);
}

} // namespace sysweir::unwinder

#endif
