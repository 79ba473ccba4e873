/* Compressing finished files, with zstd's own DLL. */
#include "cores/ports/win32/controller/controller.h"

#define ZSTD_FILE_NAME L"libzstd.dll"

enum {
    ZSTD_CHECKSUM_FLAG = 201,
    PIECE_SIZE = 2 * LOG_FILE_CHUNK_SIZE,
};

static struct {
    void *(*createCCtx)(void);
    size_t (*CCtx_setParameter)(void *context, int parameter, int value);
    size_t (*compress2)(void *context, void *to, size_t room, const void *from, size_t size);
    size_t (*decompress)(void *to, size_t room, const void *from, size_t size);
    unsigned (*isError)(size_t result);
    void *context;
} zstd;

static uint8_t plain[PIECE_SIZE];
static uint8_t packed[2 * PIECE_SIZE];

#define FIND(library, name) (zstd.name = (void *)GetProcAddress(library, "ZSTD_" #name))

bool load_zstd(void)
{
    wchar_t path[PATH_LENGTH];

    path_beside_program(path, ZSTD_FILE_NAME);

    HMODULE library = LoadLibraryW(path);

    const bool is_whole = library && FIND(library, createCCtx) &&
                          FIND(library, CCtx_setParameter) && FIND(library, compress2) &&
                          FIND(library, decompress) && FIND(library, isError);

    zstd.context = is_whole ? zstd.createCCtx() : NULL;
    if (!zstd.context) {
        return refuse_for_error(L"the service needs zstd 1.4 or later, as %ls", path);
    }
    zstd.CCtx_setParameter(zstd.context, ZSTD_CHECKSUM_FLAG, 1);
    return true;
}

static bool read_exactly(HANDLE file, void *bytes, size_t size)
{
    DWORD done;

    return ReadFile(file, bytes, (DWORD)size, &done, NULL) && done == size;
}

/* After a crash the last chunk may be cut short. No reader would take it. */
static bool copy_chunks(HANDLE from, HANDLE to)
{
    struct trace_header header;
    struct trace_chunk_header chunk;
    bool is_sound =
        read_exactly(from, &header, sizeof(header)) && write_file(to, &header, sizeof(header));

    while (is_sound && read_exactly(from, &chunk, sizeof(chunk)) &&
           (is_sound = chunk.size <= sizeof(packed)) && read_exactly(from, packed, chunk.size)) {
        size_t size = zstd.decompress(plain, sizeof(plain), packed, chunk.size);

        size = zstd.isError(size)
                   ? size
                   : zstd.compress2(zstd.context, packed, sizeof(packed), plain, size);
        chunk.size = (uint32_t)size;
        is_sound = !zstd.isError(size) && write_file(to, &chunk, sizeof(chunk)) &&
                   write_file(to, packed, size);
    }
    return is_sound;
}

/* A .zst file may have any number of frames. */
static bool copy_pieces(HANDLE from, HANDLE to)
{
    for (DWORD done; ReadFile(from, plain, sizeof(plain), &done, NULL);) {
        const size_t size = zstd.compress2(zstd.context, packed, sizeof(packed), plain, done);

        if (done == 0 || zstd.isError(size) || !write_file(to, packed, size)) {
            return done == 0;
        }
    }
    return false;
}

/* The original goes only when the copy is on the disk. */
static bool replace(const wchar_t *from, const wchar_t *to, bool (*copy)(HANDLE from, HANDLE to))
{
    HANDLE source = CreateFileW(from, GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL);

    if (source == INVALID_HANDLE_VALUE) {
        return refuse_for_error(L"%ls: cannot open", from);
    }
    HANDLE target = create_file(to);
    const bool is_copied = target && copy(source, target) && FlushFileBuffers(target);

    CloseHandle(source);
    if (target) {
        CloseHandle(target);
        DeleteFileW(is_copied ? from : to);
    }
    return is_copied || refuse(L"%ls stays as it is: it is damaged, or the disk is full", from);
}

bool compress_trace(const wchar_t *from, const wchar_t *to)
{
    return replace(from, to, copy_chunks);
}

bool compress_file(const wchar_t *from, const wchar_t *to)
{
    return replace(from, to, copy_pieces);
}
