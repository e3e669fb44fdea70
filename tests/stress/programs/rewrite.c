// rewrite WRITTEN EXECUTED SUBJECT0 SUBJECT1 SUBJECT2: one inode becomes each
// subject in turn. They have one size. WRITTEN may be "memfd".
#include "stress.h"
#include <sys/sendfile.h>

enum { RACING_EXECS = 40 };

static struct contents subjects[SUBJECTS];
static char **sources;

static void by_write(int file, int which) {
  CHECK(pwrite(file, subjects[which].bytes, subjects[which].size, 0) > 0);
}

static void by_truncating(int file, int which) {
  CHECK(ftruncate(file, 0) == 0);
  by_write(file, which);
}

static void by_mapping(int file, int which) {
  size_t size = subjects[which].size;
  void *bytes = mmap(NULL, size, PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(munmap(memcpy(bytes, subjects[which].bytes, size), size) == 0);
}

static void by_splicing(int file, int which) {
  int source = open(sources[which], O_RDONLY);
  CHECK(lseek(file, 0, SEEK_SET) == 0);
  while (sendfile(file, source, NULL, subjects[which].size) > 0)
    continue;
  close(source);
}

static void (*const ways[])(int, int) = {by_write, by_truncating, by_mapping,
                                         by_splicing};

/// Returns the number of the subject that ran.
static int run(const char *path) {
  pid_t child = fork();
  if (!child) {
    execute(path, NULL);
    _exit(CASE_BROKEN);
  }
  int status = status_of(child);
  CHECK(has_passed(status));
  return WEXITSTATUS(status) - PASSED;
}

static void rewrite(const char *path, int memfd, size_t way, int which) {
  int file = memfd;
  while (file < 0) {
    file = open(path, O_RDWR | O_CREAT, 0755);
    CHECK(file >= 0 || errno == ETXTBSY);
  }
  ways[way](file, which);
  CHECK(futimens(file, (struct timespec[2]){}) == 0);
  CHECK(file == memfd || close(file) == 0);
}

/// The kernel keeps writers and execs apart, so each exec sees a whole subject.
static void race_with_a_writer(const char *path) {
  pid_t runner = fork();
  if (!runner) {
    unsigned seen = 0;
    for (int i = 0; i < RACING_EXECS || seen + 1 < 1U << SUBJECTS; i++)
      seen |= 1U << run(path);
    _exit(0);
  }
  int status = 0;
  while (!waitpid(runner, &status, WNOHANG)) {
    rewrite(path, -1, random() % COUNT(ways), (int)(random() % SUBJECTS));
    usleep(random() % 20000);
  }
  CHECK(status == 0);
}

int main(int argc, char **argv) {
  static const int every_change[] = {0, 1, 2, 0, 2, 1, 0};
  char own[32], *written = argv[1], *executed = argv[2];
  int memfd = strcmp(written, "memfd") ? -1 : memfd_create("subject", 0);
  if (memfd >= 0)
    snprintf(executed = own, sizeof(own), "/proc/self/fd/%d", memfd);
  sources = argv + 3;
  for (int i = 0; i < SUBJECTS; i++)
    subjects[i] = contents_of(sources[i]);

  for (size_t way = 0; way < COUNT(ways); way++) {
    for (size_t i = 0; i < COUNT(every_change); i++) {
      rewrite(written, memfd, way, every_change[i]);
      // The second finds what the first has cached.
      for (int again = 0; again < 2; again++)
        CHECK(run(executed) == every_change[i]);
    }
  }
  if (!strcmp(written, executed))
    race_with_a_writer(written);
}
