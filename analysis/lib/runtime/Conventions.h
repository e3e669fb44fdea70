// SPDX-License-Identifier: MIT
//
// What is known of libraries that load others, beyond what their files show.

#ifndef SYSWEIR_LIB_RUNTIME_CONVENTIONS_H
#define SYSWEIR_LIB_RUNTIME_CONVENTIONS_H

#include "llvm/ADT/StringRef.h"

namespace sysweir {

struct Convention {
  enum Kind : uint8_t {
    /// It may load whatever its directories hold, and what is configured.
    Directories,
    /// Only what is configured.
    Configured,
    /// The directories are those of the files that need it.
    ForItsUsers,
    /// It loads nothing, and keeps the number of this call in a variable.
    ProbesSyscall,
  };
  /// Without its version.
  llvm::StringLiteral Soname;
  Kind What;
  /// Patterns for the files of its configuration; or the call.
  llvm::StringLiteral Names = "";
};

inline constexpr Convention Conventions[] = {
    {"libpam.so", Convention::Configured,
     "/etc/pam.conf /etc/pam.d/* /usr/lib/pam.d/*"},
    {"libcrypto.so", Convention::Directories,
     "/etc/ssl/*.cnf /etc/ssl/*.d/* /usr/lib/ssl/*.cnf"},
    {"libp11-kit.so", Convention::Configured,
     "/etc/pkcs11/modules/* /usr/share/p11-kit/modules/*"},
    {"libkrb5support.so", Convention::ForItsUsers,
     "/etc/krb5.conf /etc/krb5.conf.d/* /etc/gss/mech /etc/gss/mech.d/*"},
    {"libgmodule-2.0.so", Convention::ForItsUsers},
    {"libltdl.so", Convention::ForItsUsers},
    {"libxml2.so", Convention::ForItsUsers},
    {"libseccomp.so", Convention::ProbesSyscall, "seccomp"},
};

inline const Convention *conventionOf(llvm::StringRef Soname) {
  for (const Convention &Each : Conventions)
    if (Soname.starts_with(Each.Soname))
      return &Each;
  return nullptr;
}

} // namespace sysweir

#endif
