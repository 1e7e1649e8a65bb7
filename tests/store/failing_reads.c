/* Preloaded: while the file $READS_FAIL_WHILE exists, cronlite.db is unreadable past page 1. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails(int descriptor, off64_t end) {
    char link[64], path[4096] = "";
    const char *flag = getenv("READS_FAIL_WHILE");
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (end <= 4096 || !flag || access(flag, F_OK) || readlink(link, path, sizeof path - 1) < 0)
        return 0;
    errno = EIO;
    return !strcmp(basename(path), "cronlite.db");
}

ssize_t pread64(int descriptor, void *buffer, size_t size, off64_t offset) {
    if (fails(descriptor, offset + size)) return -1;
    return syscall(SYS_pread64, descriptor, buffer, size, offset);
}

ssize_t pread(int descriptor, void *buffer, size_t size, off_t offset) {
    return pread64(descriptor, buffer, size, offset);
}

ssize_t read(int descriptor, void *buffer, size_t size) {
    return fails(descriptor, size) ? -1 : syscall(SYS_read, descriptor, buffer, size);
}
