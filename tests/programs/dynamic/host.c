// A dynamic program. Its first argument says what to do, and the others are
// plug-ins, but for an attack: WHERE HOW DISTANCE PLUG-IN.
#include "victim.h"
#include <dlfcn.h>

extern int copied[4];
extern long (*const exported_pointer)(void);
void in_library(const char *how, long distance);
int count(void);
long calls_interposed(void), versioned(void), indirect(void);

GLOBAL_TARGET(interposed, SYS_getppid)
GLOBAL_TARGET(from_the_program, SYS_gettid)

static char **plugins;
static _Atomic int is_done;

static void *load(const char *path, int flags) {
  void *plugin = dlopen(path, flags);
  if (!plugin) {
    puts("not loaded");
    exit(1);
  }
  return plugin;
}

static void use(const char *path, int flags) {
  void *plugin = load(path, flags);
  CHECK(((long (*)(void))dlsym(plugin, "work"))() > 0);
  dlclose(plugin);
}

static void *counts(void *unused) { return (void *)(long)count(); }

static void features(void) {
  void *counted = NULL;
  pthread_join(spawn_thread(counts, NULL), &counted);
  printf("%d %d %ld %ld %d %ld %ld\n", copied[0], count(), (long)counted,
         calls_interposed(), exported_pointer() >= 0, versioned(), indirect());
}

static void *makes_calls(void *unused) {
  while (!is_done) {
    versioned();
    sched_yield();
  }
  return NULL;
}

static void loads(void) {
  pthread_t other = spawn_thread(makes_calls, NULL);
  use(plugins[0], RTLD_NOW);
  // Where it was, so that it comes back at another address.
  CHECK(mmap(NULL, 16384, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
        MAP_FAILED);
  use(plugins[0], RTLD_LAZY);
  pid_t child = fork();
  if (!child) {
    use(plugins[1], RTLD_LAZY);
    _exit(0);
  }
  CHECK(status_of(child) == 0);
  load(plugins[0], RTLD_NOW | RTLD_GLOBAL);
  use(plugins[1], RTLD_NOW);
  is_done = 1;
  pthread_join(other, NULL);
}

static void *keeps_loading(void *which) {
  for (;;)
    use(plugins[(long)which], RTLD_NOW);
}

/// Each child forks, execs or ends while two of its threads load.
static void races(char *self, long rounds) {
  for (long round = 0; round < rounds; round++) {
    pid_t child = fork();
    if (!child) {
      spawn_thread(keeps_loading, (void *)0);
      spawn_thread(keeps_loading, (void *)1);
      usleep(round % 16 * 1000);
      pid_t next = round % 3 == 1 ? fork() : 0;
      if (round % 3 && !next)
        execl(self, self, "nothing", NULL);
      _exit(next && status_of(next));
    }
    CHECK(status_of(child) == 0);
  }
}

int main(int argc, char **argv) {
  const char *what = argv[1];
  plugins = argv + 2;
  if (!strcmp(what, "features")) {
    features();
  } else if (!strcmp(what, "loads")) {
    loads();
  } else if (!strcmp(what, "races")) {
    races(argv[0], strtol(argv[4], NULL, 10));
  } else if (!strcmp(what, "keeps")) {
    // With a pause after each, in which files may change.
    for (; *plugins; plugins++) {
      load(*plugins, RTLD_NOW);
      puts("loaded");
      fflush(stdout);
      getchar();
    }
  } else if (!strcmp(what, "program")) {
    misbehave(argv[2], strtol(argv[3], NULL, 10));
  } else if (!strcmp(what, "library")) {
    in_library(argv[2], strtol(argv[3], NULL, 10));
  } else if (!strcmp(what, "plugin")) {
    ((void (*)(const char *, long))dlsym(load(argv[4], RTLD_NOW), "in_plugin"))(
        argv[2], strtol(argv[3], NULL, 10));
  } else {
    return 0;
  }
  puts("done");
}
