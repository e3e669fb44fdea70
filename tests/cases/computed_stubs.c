// Stubs of one size, of which only the first has a name.
#include "case.h"

#define TEXT(words) #words
#ifdef __x86_64__
#define STUB(number)                                                           \
  ".balign 256\n mov $" TEXT(number) ", %eax\n syscall\n ret\n"
#else
#define STUB(number) ".balign 256\n mov x8, #" TEXT(number) "\n svc #0\n ret\n"
#endif
extern const char stubs[];
__asm__(".text\n .balign 256\n stubs:" STUB(SYS_getuid) STUB(SYS_getgid)
            STUB(SYS_geteuid));

int main(void) {
  for (volatile size_t i = 0; i < 3; i++)
    CHECK(((long (*)(void))(stubs + 256 * i))() == 0);
  puts("done");
}
