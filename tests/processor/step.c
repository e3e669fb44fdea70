// step FILE: runs each sequence on the processor, an instruction at a time.
//
// For each that completes it prints "SEQUENCE STEP END", where END is the
// offset in its cell at which control arrived, and "WORD VALUE" for each word
// of the state that changed. One that faults is undone.

#define _GNU_SOURCE
#include "sequence.h"
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// A sequence may change modes that no signal frame shows, so a process runs
// only a few. Stores that miss the frame land in the margin.
enum { SEQUENCES_PER_PROCESS = 64, MARGIN = 1 << 20, PATIENCE_SECONDS = 20 };

static const struct sequence *const sequences = (void *)CODE_ADDRESS;
static char *const frame = (char *)(FRAME_END - FRAME_BYTES);
// Shared with the parent, which skips a sequence that kills its child.
static volatile uint64_t *current;
static uint64_t end, state[STATE_WORDS];
static int step = -1;
static char text[1 << 16], *text_end = text;

#ifdef __x86_64__
static uint64_t *word_in(mcontext_t *saved, int word) {
  static const int order[] = {
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (word == FLAGS_WORD)
    return (uint64_t *)&saved->gregs[REG_EFL];
  return word < 16 ? (uint64_t *)&saved->gregs[order[word]] : &state[word];
}
#define PC(saved) (saved)->gregs[REG_RIP]

// Not libc's, as there is no thread pointer to find errno by.
static void call(long number, long a, long b, long c) {
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c)
                   : "rcx", "r11", "memory");
}

// An address from a segment register must lead nowhere.
static void prepare_step(void) {
  enum { ARCH_SET_GS = 0x1001, ARCH_SET_FS };
  call(SYS_arch_prctl, ARCH_SET_FS, 1L << 46, 0);
  call(SYS_arch_prctl, ARCH_SET_GS, 1L << 46, 0);
}

// Masked stores do nothing until some masks are set.
static void start(void) {
  if (__builtin_cpu_supports("avx512f"))
    __asm__ volatile(".irp n,1,2,3,4,5,6,7\nkxnorw %k0,%k0,%k\\n\n.endr");
  __asm__ volatile(".irp n,1,3,5,7\npcmpeqd %xmm\\n,%xmm\\n\n.endr\nud2");
}
#else
static uint64_t *word_in(mcontext_t *saved, int word) {
  if (word == FLAGS_WORD)
    return &saved->pstate;
  return word < 31 ? &saved->regs[word] : &saved->sp;
}
#define PC(saved) (saved)->pc

static void call(long number, long a, long b, long c) {
  syscall(number, a, b, c);
}

static void prepare_step(void) {}

static void start(void) {
  if (getauxval(AT_HWCAP) & HWCAP_SVE)
    __asm__ volatile(".arch_extension sve\n"
                     ".irp n,0,1,2,3,4,5,6,7\nptrue p\\n\\().b\n.endr");
  __asm__ volatile("udf #0");
}
#endif

static void put(uint64_t number) {
  for (int shift = (63 - __builtin_clzl(number | 1)) & ~3; shift >= 0;
       shift -= 4)
    *text_end++ = "0123456789abcdef"[number >> shift & 15];
  *text_end++ = ' ';
}

static void report(mcontext_t *saved, uint64_t arrived) {
  put(*current);
  put(step);
  put(arrived);
  for (int word = 0; word < STATE_WORDS; word++) {
    uint64_t now = word < FRAME_WORD ? *word_in(saved, word)
                                     : ((uint64_t *)frame)[word - FRAME_WORD];
    if (now != state[word]) {
      put(word);
      put(state[word] = now);
    }
  }
  text_end[-1] = '\n';
}

static void on_signal(int number, siginfo_t *info, void *context) {
  mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
  if (step >= 0 && number == SIGILL) {
    uint64_t arrived = PC(saved) - (uintptr_t)sequences[*current].cells[step];
    if (arrived && arrived < CELL_BYTES)
      report(saved, arrived);
  }
  if (++step == STEPS) {
    call(SYS_write, STDOUT_FILENO, (long)text, text_end - text);
    text_end = text;
    step = 0;
    if (*current + 1 == end)
      call(SYS_exit_group, 0, 0, 0);
    ++*current;
  }
  if (!step)
    memcpy(state, sequences[*current].start, sizeof(state));
  for (int word = 0; word < FRAME_WORD; word++)
    *word_in(saved, word) = state[word];
  memcpy(frame, &state[FRAME_WORD], FRAME_BYTES);
  PC(saved) = (uintptr_t)sequences[*current].cells[step];
  prepare_step();
}

static void *map(uint64_t address, size_t size, int rights, int flags,
                 int file) {
  void *made = mmap((void *)address, size, rights, flags, file, 0);
  if (made == MAP_FAILED)
    err(1, "mmap");
  return made;
}

int main(int argc, char **argv) {
  int file = open(argv[1], O_RDONLY);
  struct stat about;
  if (fstat(file, &about))
    err(1, "%s", argv[1]);
  const int data = PROT_READ | PROT_WRITE, fixed = MAP_PRIVATE | MAP_FIXED;
  map(CODE_ADDRESS, about.st_size, PROT_READ | PROT_EXEC, fixed | MAP_POPULATE,
      file);
  map(FRAME_END / MARGIN * MARGIN - MARGIN, 2L * MARGIN, data, fixed | MAP_ANON,
      -1);
  current = map(0, sizeof(*current), data, MAP_SHARED | MAP_ANON, -1);

  static char stack[1 << 18];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, SIGALRM);
  const int faults[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
  for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
    sigaction(faults[i], &action, NULL);

  uint64_t count = about.st_size / sizeof(struct sequence);
  for (; *current < count; ++*current) {
    end = *current + SEQUENCES_PER_PROCESS;
    end = end < count ? end : count;
    if (!fork()) {
      alarm(PATIENCE_SECONDS);
      start();
    }
    wait(NULL);
  }
}
