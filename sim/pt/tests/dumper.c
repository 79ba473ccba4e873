/* A Win32 program. It makes some code at 0x10000000, and has dbghelp write two minidumps of it. */
#include <windows.h>

#include <dbghelp.h>

#include "sim/pt/code/minidump.h"

#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours)

SAME(MINIDUMP_MODULES, ModuleListStream);
SAME(MINIDUMP_RANGES, MemoryListStream);
SAME(MINIDUMP_WIDE_RANGES, Memory64ListStream);
SAME(offsetof(struct minidump_header, streams), offsetof(MINIDUMP_HEADER, StreamDirectoryRva));
SAME(sizeof(struct minidump_stream), sizeof(MINIDUMP_DIRECTORY));
SAME(sizeof(struct minidump_module), sizeof(MINIDUMP_MODULE));
SAME(offsetof(struct minidump_module, timestamp), offsetof(MINIDUMP_MODULE, TimeDateStamp));
SAME(offsetof(struct minidump_module, path), offsetof(MINIDUMP_MODULE, ModuleNameRva));
SAME(sizeof(struct minidump_range), sizeof(MINIDUMP_MEMORY_DESCRIPTOR));
SAME(sizeof(struct minidump_wide_range), sizeof(MINIDUMP_MEMORY_DESCRIPTOR64));

static BOOL write_dump(const char *path, MINIDUMP_TYPE type)
{
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);

    return MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, type, NULL, NULL,
                             NULL) &&
           CloseHandle(file);
}

int main(void)
{
    /* nop; jz over a nop; syscall */
    static const BYTE code[] = {0x90, 0x74, 0x01, 0x90, 0x0f, 0x05};
    void *page = VirtualAlloc((void *)0x10000000, sizeof(code), MEM_RESERVE | MEM_COMMIT,
                              PAGE_EXECUTE_READWRITE);

    if (!page) {
        return 1;
    }
    CopyMemory(page, code, sizeof(code));
    return !write_dump("full.dmp", MiniDumpWithFullMemory) ||
           !write_dump("small.dmp", MiniDumpNormal);
}
