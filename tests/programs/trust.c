// trust < CERTIFICATE: lets IMA and EVM verify signatures with it.
#include "../cases/case.h"
#include <linux/keyctl.h>

int main(void) {
  static const char *const names[] = {"_ima", "_evm"};
  char der[4096];
  ssize_t size = read(0, der, sizeof(der));
  for (size_t i = 0; i < COUNT(names); i++) {
    long keyring = syscall(SYS_add_key, "keyring", names[i], NULL, 0,
                           KEY_SPEC_USER_KEYRING);
    CHECK(syscall(SYS_add_key, "asymmetric", "", der, size, keyring) > 0);
  }
}
