// Addresses that are reached as so many bytes from something else.
// flags: -O2 -static -fno-pie
#include "case.h"

typedef long (*call)(void);

GLOBAL_TARGET(from_image, SYS_getuid)
GLOBAL_TARGET(from_table, SYS_getgid)
GLOBAL_TARGET(from_null, SYS_geteuid)
GLOBAL_TARGET(from_text, SYS_getegid)
GLOBAL_TARGET(from_member, SYS_getppid)

extern char __executable_start[];
extern const long distances[];
__asm__(".pushsection .rodata.distances, \"a\"\n"
        ".p2align 3\n"
        "distances: .quad from_table - distances\n"
        ".popsection");

struct reference {
  const char *base;
  uintptr_t distance;
};

struct member {
  struct member *next;
};

struct owner {
  call target;
  struct member member;
};

static call behind_null = from_null, behind_text = from_text;
const char *text = "text";

#define FOLLOWER(name)                                                         \
  NOINLINE long name(const struct reference *reference) {                      \
    return (*(const call *)(reference->base + reference->distance))();         \
  }
FOLLOWER(follow_null)
FOLLOWER(follow_text)

NOINLINE long call_in_image(void) {
  char *volatile image = __executable_start;
  return ((call)(image + ((char *)from_image - __executable_start)))();
}

NOINLINE long call_in_table(int entry) {
  return ((call)((const char *)distances + distances[entry]))();
}

NOINLINE long call_owner(struct member *member) {
  return ((struct owner *)((char *)member - sizeof(call)))->target();
}

int main(int argc, char **argv) {
  struct owner owner = {from_member};
  call_in_image();
  call_in_table(argc - 1);
  follow_null(&(struct reference){NULL, (uintptr_t)&behind_null});
  follow_text(
      &(struct reference){text, (uintptr_t)&behind_text - (uintptr_t)text});
  call_owner(&owner.member);
  puts("done");
}
