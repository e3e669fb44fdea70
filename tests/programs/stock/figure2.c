// The shape of sysfilter's figure 2: what is called, what is pointed to by live
// code, by dead code, and by a table that only dead code reads.
typedef void (*action)(void);

volatile int trace;
action chosen;

void f10(void) { trace = 10; }
__attribute__((constructor)) void f9(void) { f10(); }
void f8(void) { trace = 8; }
void f7(void) { f8(); }
void f6(void) { trace = 6; }

action table[] = {f6, f7};

void f5(void) { table[trace & 1](); }
void f4(void) { f5(); }
void f3(void) { trace = 3; }
action f2(void) { return f4; }
action f1(void) { return f3; }

int main(void) {
  chosen = f1();
  chosen();
  return 0;
}
