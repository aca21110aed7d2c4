/* Preloaded into tracedb, it puts each change to the disk before a test first: SQLite's through a
 * default VFS, and the others through the C library. It sends "OPERATION PATH" to the socket whose
 * descriptor is $DISK_SHIM, and gets back 0 or an errno to fail with. Syncs go no further, since
 * the test itself keeps track of what would survive a power cut. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* It follows the real VFS's file in memory. */
struct hooks {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    const char *path;
};

static sqlite3_vfs *real_vfs, shim_vfs;
static int to_test;

static int refused(const char *operation, const char *path)
{
    char message[PATH_MAX + 32];
    int verdict = 0, size = snprintf(message, sizeof message, "%s %s", operation, path);
    send(to_test, message, (size_t)size, MSG_NOSIGNAL);
    while (recv(to_test, &verdict, sizeof verdict, 0) < 0 && errno == EINTR)
        ;
    return errno = verdict;
}

static const struct hooks *hooks_of(const sqlite3_file *file)
{
    return (const struct hooks *)file->pMethods;
}

static int shim_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    const struct hooks *hooks = hooks_of(file);
    int cause = refused("write", hooks->path);
    if (!cause)
        return hooks->real->xWrite(file, data, size, offset);
    hooks->real->xWrite(file, data, size / 2, offset);
    errno = cause;
    return cause == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int shim_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    const struct hooks *hooks = hooks_of(file);
    return refused("truncate", hooks->path) ? SQLITE_IOERR_TRUNCATE
                                            : hooks->real->xTruncate(file, size);
}

static int shim_sync(sqlite3_file *file, int flags)
{
    (void)flags;
    return refused("sync", hooks_of(file)->path) ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int shim_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *got)
{
    (void)vfs;
    int status = real_vfs->xOpen(real_vfs, path, file, flags, got);
    if (status != SQLITE_OK || !path)
        return status;
    struct hooks *hooks = (struct hooks *)((char *)file + real_vfs->szOsFile);
    *hooks = (struct hooks){*file->pMethods, file->pMethods, path};
    hooks->methods.xWrite = shim_write;
    hooks->methods.xTruncate = shim_truncate;
    hooks->methods.xSync = shim_sync;
    file->pMethods = &hooks->methods;
    return SQLITE_OK;
}

__attribute__((constructor)) static void install(void)
{
    const char *descriptor = getenv("DISK_SHIM");
    to_test = descriptor ? (int)strtol(descriptor, NULL, 10) : -1;
    shim_vfs = *(real_vfs = sqlite3_vfs_find(NULL));
    shim_vfs.zName = "shim";
    shim_vfs.szOsFile += (int)sizeof(struct hooks);
    shim_vfs.xOpen = shim_open;
    sqlite3_vfs_register(&shim_vfs, 1);
}

int fsync(int fd)
{
    char name[32], path[PATH_MAX] = "";
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    return readlink(name, path, sizeof path - 1) < 0 || refused("sync", path) ? -1 : 0;
}

int rename(const char *old, const char *new)
{
    return refused("name", new) ? -1 : renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int link(const char *from, const char *to)
{
    return refused("name", to) ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char *name)
{
    return !access(name, F_OK) && refused("remove", name) ? -1 : unlinkat(AT_FDCWD, name, 0);
}
