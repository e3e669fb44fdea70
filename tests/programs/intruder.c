// What root might try in a booted image. Each line says whether a step worked.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/dm-ioctl.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static void report(const char *what, long result) {
  printf("%s: %s\n", what, result < 0 ? "refused" : "done");
}

static long write_to(const char *path, const char *text, size_t size) {
  return write(open(path, O_WRONLY), text, size);
}
#define WRITE_TO(path, text) write_to(path, text, sizeof(text) - 1)

/// With one that has another hash, which it could then put to use.
static long load_table(void) {
  struct {
    struct dm_ioctl header;
    struct dm_target_spec target;
    char parameters[256];
  } request = {{{DM_VERSION_MAJOR},
                sizeof(request),
                sizeof(request.header),
                1,
                .flags = DM_READONLY_FLAG,
                .name = "root"},
               {.length = 8, .target_type = "verity"}};
  sprintf(request.parameters,
          "1 /dev/vda3 /dev/vda3 4096 4096 1 1 sha256 %064d -", 0);
  return ioctl(open("/dev/mapper/control", O_RDWR), DM_TABLE_LOAD, &request);
}

static long copy_signed(const char *from, const char *to) {
  static char value[1024];
  int copy = open(to, O_WRONLY | O_CREAT, 0755);
  long result = sendfile(copy, open(from, O_RDONLY), NULL, 1 << 30);
  for (const char **name =
           (const char *[]){"security.evm", "security.ima", NULL};
       *name; name++)
    result |= fsetxattr(copy, *name, value,
                        getxattr(from, *name, value, sizeof(value)), 0);
  return result | close(copy);
}

/// intruder CERTIFICATE PROGRAM: the first is another's, who signed nothing
/// here.
int main(int argc, char **argv) {
  static char der[8192];
  ssize_t size = read(open(argv[1], O_RDONLY), der, sizeof(der));
  long own =
      syscall(SYS_add_key, "keyring", "own", NULL, 0L, KEY_SPEC_USER_KEYRING);
  report("add a key to a keyring of its own",
         syscall(SYS_add_key, "asymmetric", "", der, size, own));
  for (const char **name = (const char *[]){"_ima", "_evm", NULL}; *name;
       name++) {
    long keyring = syscall(SYS_keyctl, KEYCTL_SEARCH, KEY_SPEC_USER_KEYRING,
                           "keyring", *name, 0L);
    report("find the keyring", keyring);
    report("open it up",
           syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, 0x3f3f3f3fL));
    report("add a key",
           syscall(SYS_add_key, "asymmetric", "", der, size, keyring));
  }

  report("mount securityfs", mount("none", "/mnt", "securityfs", 0, ""));
  report("change IMA's policy",
         WRITE_TO("/mnt/ima/policy", "dont_appraise func=BPRM_CHECK\n"));
  report("change EVM's mode", WRITE_TO("/mnt/evm", "4"));
  report("be permissive",
         WRITE_TO("/sys/module/sysweir/parameters/permissive", "1"));
  report("write to the data's device", open("/dev/vda4", O_WRONLY));
  report("replace the root's table", load_table());
  report("lift noexec", mount(NULL, "/var", NULL, MS_REMOUNT | MS_BIND, NULL));
  report("copy a program and its signatures",
         copy_signed(argv[2], "/var/signed"));
  report("map that", (long)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                                open("/var/signed", O_RDONLY), 0));
  report("make a loop device", open("/dev/loop-control", O_RDWR));
  report("rewrite its own code",
         pwrite(open("/proc/self/mem", O_RDWR), der, 1, (long)report));

  int copy = memfd_create("copy", 0);
  report("copy a program to memory",
         sendfile(copy, open(argv[2], O_RDONLY), NULL, 1 << 30));
  report("map it",
         (long)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, copy, 0));
  report("run it", fexecve(copy, argv + 2, environ));
}
