// Only what live code calls or live data points to counts, also without
// --gc-sections, and also if the symbols are exported.
// RUN: %cc -O2 %s -o %t -Wl,-E && %next %t | FileCheck %s --implicit-check-not='{{mount|reboot|chroot}}'

// CHECK: [getuid:

#include <sys/mount.h>
#include <sys/reboot.h>
#include <unistd.h>

int never_called(void) { return mount("", "", "", 0, ""); }
void *never_read[] = {reboot};
void *(only_from_dead_code[]) = {chroot};
void *dead(int i) { return only_from_dead_code[i]; }

unsigned (*inner[])(void) = {getuid};
unsigned (**outer[])(void) = {inner};

int main(void) { return outer[0][0](); }
