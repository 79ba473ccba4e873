/* Messages and files. */
#include "cores/ports/win32/controller/controller.h"

HANDLE messages;

static void say(const wchar_t *format, va_list arguments, const wchar_t *cause)
{
    static wchar_t text[2 * PATH_LENGTH];
    static wchar_t line[3 * PATH_LENGTH];
    static char bytes[3 * COUNT_OF(line)];
    HANDLE out = messages ?: GetStdHandle(STD_ERROR_HANDLE);
    DWORD written;

    _vsnwprintf(text, COUNT_OF(text) - 1, format, arguments);
    PRINT_WIDE_TO(line, L"%ls%ls%ls%ls\n", wcsncmp(text, L"usage", 5) == 0 ? L"" : L"ntsimctl: ",
                  text, *cause ? L": " : L"", cause);
    if (!WriteConsoleW(out, line, (DWORD)wcslen(line), &written, NULL)) {
        write_file(out, bytes,
                   (size_t)WideCharToMultiByte(CP_UTF8, 0, line, (int)wcslen(line), bytes,
                                               sizeof(bytes), NULL, NULL));
    }
}

#define SAY(format, cause)                                                                         \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say(format, arguments, cause);                                                             \
        va_end(arguments);                                                                         \
    } while (0)

void warn(const wchar_t *format, ...)
{
    SAY(format, L"");
}

bool refuse(const wchar_t *format, ...)
{
    SAY(format, L"");
    return false;
}

bool refuse_for_error(const wchar_t *format, ...)
{
    const DWORD error = GetLastError();
    wchar_t cause[256];

    PRINT_WIDE_TO(cause, L"error %lu", error);
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, error, 0, cause, COUNT_OF(cause), NULL);
    SAY(format, cause);
    return false;
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory) {
        warn(L"there is not enough memory");
        ExitProcess(EXIT_BAD_INPUT);
    }
    return memory;
}

void path_beside_program(wchar_t path[static PATH_LENGTH], const wchar_t *name)
{
    GetModuleFileNameW(NULL, path, PATH_LENGTH - (DWORD)wcslen(name) - 1);
    memcpy(wcsrchr(path, L'\\') + 1, name, (wcslen(name) + 1) * sizeof(*name));
}

HANDLE create_file(const wchar_t *path)
{
    HANDLE file = CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ, NULL, CREATE_ALWAYS, 0, NULL);

    if (file == INVALID_HANDLE_VALUE) {
        refuse_for_error(L"%ls: cannot create", path);
        return NULL;
    }
    return file;
}

bool write_file(void *file, const void *bytes, size_t size)
{
    DWORD written;

    return WriteFile(file, bytes, (DWORD)size, &written, NULL) && written == size;
}

struct log_file *begin_trace(const wchar_t *path)
{
    HANDLE file = create_file(path);
    SYSTEM_INFO system;

    if (!file) {
        return NULL;
    }
    struct log_file *trace = allocate(sizeof(*trace));

    GetSystemInfo(&system);
    trace->write = write_file;
    trace->context = file;
    log_file_begin(trace, "windows", system.dwNumberOfProcessors);
    return trace;
}

bool close_trace(struct log_file *trace, const wchar_t *path)
{
    const bool is_whole =
        log_file_flush(trace) || refuse(L"%ls: cannot write; the disk may be full", path);

    CloseHandle(trace->context);
    free(trace);
    return is_whole;
}
