// Two plug-ins need it.
#include "../../cases/case.h"

GLOBAL_TARGET(help, SYS_getpriority)
