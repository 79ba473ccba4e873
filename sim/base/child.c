#include "sim/base/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void child_set_up(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
}

void child_end(GPid pid)
{
    if (pid != 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
}
