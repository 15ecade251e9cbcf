#include "node/process.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "content/xml/xml.h"

enum { LARGE_BLOCK = 4 << 20 };

void sb_process_prepare(void)
{
    struct rlimit files;

    umask(S_IRWXG | S_IRWXO);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* A write that fails is dealt with; one that kills is not. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    /* As glibc sets them itself, once it has freed so large a block. Until then it would hand the
     * pages of batches and bodies back as they are freed, and fault them in again. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
    sb_xml_init();
}

int sb_process_hold_signals(void)
{
    sigset_t held;

    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_SETMASK, &held, NULL);

    int descriptor = signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC);
    SB_ASSERT(descriptor >= 0);
    return descriptor;
}

int sb_process_take_signal(int descriptor)
{
    struct signalfd_siginfo taken;

    return read(descriptor, &taken, sizeof taken) == sizeof taken ? (int)taken.ssi_signo : 0;
}

void sb_process_restart(int argc, char **argv)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel gives it. */
    const char *program = (const char *)getauxval(AT_EXECFN);
    char **words = sb_calloc((size_t)argc + 3, sizeof *words);

    words[0] = program_invocation_name;
    words[1] = "serve";
    memcpy(words + 2, argv, (size_t)argc * sizeof *words);
    sb_log(SB_INFO, "starting again");
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    execv(program, words);
    sb_log(SB_ERROR, "cannot run %s: %m", program);
    _exit(EXIT_FAILURE);
}
