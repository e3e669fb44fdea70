// Does one thing that its own code does not allow, as argv[1] says. The way
// there is hidden from the analysis as a corrupted pointer would be: it comes
// as input.
#include "../cases/case.h"

typedef long (*function)(long);

static function corrupted;

NOINLINE long privileged(long unused) { return syscall(SYS_getsid, 0) < 0; }

/// Its site may make getpgid alone. `bare_site` skips the choice of number.
long with_number(long number, const void *site);
long fixed_number(void);
#ifdef __x86_64__
__asm__(".text\n fixed_number: mov $121, %eax\n bare_site: syscall\n ret\n"
        "with_number: mov %rdi, %rax\n xor %edi, %edi\n call *%rsi\n ret\n");
static const uint8_t shellcode[] = {0x89, 0xf8, 0x0f, 0x05, 0xc3};
#else
__asm__(".text\n fixed_number: mov x8, #155\n bare_site: svc #0\n ret\n"
        "with_number: stp x29, x30, [sp, #-16]!\n mov x8, x0\n mov x0, #0\n "
        "blr x1\n"
        "ldp x29, x30, [sp], #16\n ret\n");
static const uint32_t shellcode[] = {0xaa0003e8, 0xd4000001, 0xd65f03c0};
#endif

static void in_handler(int number) { corrupted(0); }

static void *in_thread(void *unused) {
  // Held when the process ends.
  flockfile(stdout);
  getuid();
  corrupted(0);
  return NULL;
}

static void *waits_for_lock(void *unused) {
  for (;;) {
    flockfile(stdout);
    funlockfile(stdout);
    usleep(1000);
  }
}

static function map_shellcode(void) {
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, shellcode, sizeof(shellcode));
  __builtin___clear_cache(page, page + sizeof(shellcode));
  return (function)page;
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  if (!strcmp(how, "behave")) {
    getgid();
    privileged(0);
    fixed_number();
    getegid();
    return 0;
  }

  corrupted = (function)strtoul(argv[2], NULL, 16);
  if (!strcmp(how, "mapped")) {
    map_shellcode()(SYS_getuid);
  } else if (!strcmp(how, "number")) {
    with_number(SYS_getuid, (void *)corrupted);
  } else if (!strcmp(how, "order")) {
    getuid();
    corrupted(0);
  } else if (!strcmp(how, "handler")) {
    handle(SIGUSR1, in_handler, 0);
    raise(SIGUSR1);
  } else if (!strcmp(how, "thread")) {
    spawn_thread(waits_for_lock, NULL);
    pthread_join(spawn_thread(in_thread, NULL), NULL);
  }
  _exit(write(1, "survived\n", 9) != 9);
}
