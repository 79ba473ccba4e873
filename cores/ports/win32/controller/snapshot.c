/* A volume's metadata, as `ntsim ntfs --format jsonl` gives it. */
#include "cores/ntfs/snapshot.h"

#include "cores/ports/win32/controller/controller.h"

enum {
    SECTOR_SIZE = 4096, /* or a divisor of it */
    MOST_WARNINGS = 20,
};

struct job {
    struct ntfs_snapshot snapshot;
    const wchar_t *name;
    HANDLE volume;
    HANDLE file;
    uint8_t *aligned; /* A volume is read without a cache. */
    bool has_failed;
    unsigned damaged;
    size_t size;
    char text[64 << 10];
};

/* A read that passes a volume's end fails as a whole. */
static size_t read_block(void *context, uint64_t offset, uint8_t *block)
{
    const struct job *job = context;
    DWORD done = 0;

    for (DWORD size = NTFS_BLOCK_SIZE; done == 0 && size != 0; size -= SECTOR_SIZE) {
        OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};

        ReadFile(job->volume, job->aligned, size, &done, &place);
    }
    memcpy(block, job->aligned, done);
    return done;
}

static void flush(struct job *job)
{
    job->has_failed |= !write_file(job->file, job->text, job->size);
    job->size = 0;
}

static void put(void *context, char character)
{
    struct job *job = context;

    job->text[job->size++] = character;
    if (job->size == sizeof(job->text)) {
        flush(job);
    }
}

static void on_damage(void *context, uint64_t record, enum ntfs_status status)
{
    struct job *job = context;

    if (job->damaged++ < MOST_WARNINGS) {
        warn(L"%ls: record %I64u: %hs", job->name, record, ntfs_status_text(status));
    }
}

static bool run(struct job *job, const wchar_t *path)
{
    job->aligned = VirtualAlloc(NULL, NTFS_BLOCK_SIZE, MEM_COMMIT, PAGE_READWRITE);
    job->file = job->aligned ? create_file(path) : NULL;
    if (!job->file) {
        return false;
    }
    job->snapshot.out = (struct json_out){put, job};
    job->snapshot.on_damage = on_damage;
    job->snapshot.volume.read = read_block;
    job->snapshot.volume.context = job;

    const enum ntfs_status status = ntfs_snapshot_take(&job->snapshot);

    flush(job);
    CloseHandle(job->file);
    return (status == NTFS_OK || refuse(L"%ls: %hs", job->name, ntfs_status_text(status))) &&
           (!job->has_failed || refuse(L"%ls: cannot write; the disk may be full", path)) &&
           (job->damaged == 0 ||
            refuse(L"%ls: %u records are damaged, or were being changed", job->name, job->damaged));
}

bool take_snapshot(const wchar_t *volume, const wchar_t *path)
{
    wchar_t device[PATH_LENGTH];

    PRINT_WIDE_TO(device, wcslen(volume) == 2 && volume[1] == L':' ? L"\\\\.\\%ls" : L"%ls",
                  volume);

    HANDLE handle = CreateFileW(device, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                                OPEN_EXISTING, 0, NULL);

    if (handle == INVALID_HANDLE_VALUE) {
        return refuse_for_error(L"%ls: cannot open", volume);
    }
    struct job *job = allocate(sizeof(*job));

    job->name = volume;
    job->volume = handle;

    const bool is_whole = run(job, path);

    VirtualFree(job->aligned, 0, MEM_RELEASE);
    CloseHandle(handle);
    free(job);
    return is_whole;
}

int command_snapshot(const struct options *options)
{
    if (_wcsicmp(options->operands[0], options->output) == 0) {
        return exit_status(refuse(L"%ls is the volume; name another file", options->output));
    }
    return exit_status(take_snapshot(options->operands[0], options->output));
}
