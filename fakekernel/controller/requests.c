#include "fakekernel/controller/requests.h"

#include "fakekernel/controller/copy.h"
#include "fakekernel/ntdll/ntdll.h"

NTSTATUS NTAPI NtCancelIoFileEx(HANDLE File, PIO_STATUS_BLOCK Request, PIO_STATUS_BLOCK IoStatus);

enum {
    BufferAlignment = 16 /* what a heap gives */
};

/* It ends within BufferAlignment of a page that cannot be touched. */
typedef struct _BUFFER {
    PVOID Region;
    PUCHAR Bytes; /* NULL if there are none */
    ULONG Size;
} BUFFER;

typedef struct _REQUEST {
    HANDLE File;
    HANDLE Event; /* on an overlapped handle */
    NTSTATUS Status;
    IO_STATUS_BLOCK IoStatus;
    BUFFER Input;
    BUFFER Output;
} REQUEST;

static struct {
    HANDLE Handle;
    BOOLEAN IsOverlapped;
} Files[PLAN_MAX_HANDLES];
static ULONG FileCount;
static REQUEST Pending[PLAN_MAX_REQUESTS];

static VOID FreeRegion(PVOID Region)
{
    if (Region) {
        NtFreeVirtualMemory(NtCurrentProcess(), &Region, &(SIZE_T){0}, MEM_RELEASE);
    }
}

/* It starts with the bytes of `Part`. */
static NTSTATUS MakeBuffer(BUFFER *Buffer, ULONG Size, const struct plan_step *Step,
                           enum plan_part Part)
{
    SIZE_T Usable = ROUND_TO_PAGES(Size);

    if (Size == 0) {
        return STATUS_SUCCESS;
    }
    NTSTATUS Status =
        NtAllocateVirtualMemory(NtCurrentProcess(), &Buffer->Region, 0,
                                &(SIZE_T){Usable + PAGE_SIZE}, MEM_RESERVE, PAGE_NOACCESS);
    if (NT_SUCCESS(Status)) {
        Status = NtAllocateVirtualMemory(NtCurrentProcess(), &Buffer->Region, 0, &Usable,
                                         MEM_COMMIT, PAGE_READWRITE);
    }
    if (NT_SUCCESS(Status)) {
        Buffer->Bytes = (PUCHAR)Buffer->Region + Usable - align_up(Size, BufferAlignment);
        Buffer->Size = Size;
        RtlCopyMemory(Buffer->Bytes, plan_part(Step, Part), Step->parts[Part].size);
    }
    return Status;
}

static NTSTATUS Open(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_open *How = &Step->operands.open;
    UNICODE_STRING Name;
    OBJECT_ATTRIBUTES Attributes;
    IO_STATUS_BLOCK IoStatus = {0};

    RtlInitUnicodeString(&Name, plan_part(Step, PLAN_NAME));
    InitializeObjectAttributes(&Attributes, &Name, OBJ_CASE_INSENSITIVE, NULL, NULL);
    Files[How->handle].IsOverlapped = How->is_overlapped != 0;
    FileCount = max(FileCount, How->handle + 1);

    /* CreateFile asks for these two rights as well. */
    const NTSTATUS Status = NtCreateFile(
        &Files[How->handle].Handle, How->access | SYNCHRONIZE | FILE_READ_ATTRIBUTES, &Attributes,
        &IoStatus, NULL, FILE_ATTRIBUTE_NORMAL, How->share, How->disposition,
        How->is_overlapped ? 0 : FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
    Answer->information = IoStatus.Information;
    return Status;
}

static NTSTATUS Close(ULONG Number)
{
    HANDLE Handle = Files[Number].Handle;

    Files[Number].Handle = NULL;
    return Handle ? NtClose(Handle) : STATUS_INVALID_HANDLE;
}

static NTSTATUS Issue(const struct plan_step *Step, REQUEST *Request)
{
    const struct plan_request *What = &Step->operands.request;
    LARGE_INTEGER Position = {.QuadPart = (LONGLONG)What->offset};
    PLARGE_INTEGER Offset = What->has_offset || Request->Event ? &Position : NULL;

    switch (Step->operation) {
    case PLAN_READ:
        return NtReadFile(Request->File, Request->Event, NULL, NULL, &Request->IoStatus,
                          Request->Output.Bytes, Request->Output.Size, Offset, NULL);
    case PLAN_WRITE:
        return NtWriteFile(Request->File, Request->Event, NULL, NULL, &Request->IoStatus,
                           Request->Input.Bytes, Request->Input.Size, Offset, NULL);
    default:
        return NtDeviceIoControlFile(Request->File, Request->Event, NULL, NULL, &Request->IoStatus,
                                     What->code, Request->Input.Bytes, Request->Input.Size,
                                     Request->Output.Bytes, Request->Output.Size);
    }
}

static NTSTATUS Begin(const struct plan_step *Step, REQUEST *Request)
{
    const struct plan_request *What = &Step->operands.request;
    NTSTATUS Status = MakeBuffer(&Request->Input, Step->parts[PLAN_INPUT].size, Step, PLAN_INPUT);

    Request->File = Files[What->handle].Handle;
    if (NT_SUCCESS(Status)) {
        Status = MakeBuffer(&Request->Output, What->output_size, Step, PLAN_OUTPUT);
    }
    if (NT_SUCCESS(Status) && Files[What->handle].IsOverlapped) {
        Status = ZwCreateEvent(&Request->Event, EVENT_ALL_ACCESS, NULL, NotificationEvent, FALSE);
    }
    Request->Status = NT_SUCCESS(Status) ? Issue(Step, Request) : Status;
    return Request->Status;
}

/* A request that outlasts the timeout is still STATUS_PENDING. */
static NTSTATUS Finish(const struct plan_step *Step, REQUEST *Request, PLARGE_INTEGER Timeout,
                       struct plan_answer *Answer)
{
    if (Request->Status == STATUS_PENDING && Request->Event &&
        ZwWaitForSingleObject(Request->Event, FALSE, Timeout) == STATUS_WAIT_0) {
        Request->Status = Request->IoStatus.Status;
    }
    Answer->information = Request->IoStatus.Information;
    plan_compare_output(Step, Request->Output.Bytes, Request->Output.Size, Answer);
    return Request->Status;
}

static VOID Release(REQUEST *Request)
{
    if (Request->Event) {
        NtClose(Request->Event);
    }
    FreeRegion(Request->Output.Region);
    FreeRegion(Request->Input.Region);
    *Request = (REQUEST){0};
}

static NTSTATUS Transfer(const struct plan_step *Step, struct plan_answer *Answer)
{
    const ULONG Number = Step->operands.request.pending;
    REQUEST Request = {0};

    if (Number != PLAN_NONE) {
        Release(&Pending[Number]); /* that of a loop's last round, which has been waited for */
        return Begin(Step, &Pending[Number]);
    }
    Begin(Step, &Request);

    const NTSTATUS Status = Finish(Step, &Request, NULL, Answer);
    Release(&Request);
    return Status;
}

static NTSTATUS Wait(const struct plan_step *Step, struct plan_answer *Answer)
{
    const struct plan_wait *How = &Step->operands.wait;
    REQUEST *Request = &Pending[How->pending];
    LARGE_INTEGER Timeout = {.QuadPart = -(LONGLONG)How->timeout};

    if (Step->operation == PLAN_CANCEL) {
        NtCancelIoFileEx(Request->File, &Request->IoStatus, &(IO_STATUS_BLOCK){0});
    }
    return Finish(Step, Request, How->has_timeout ? &Timeout : NULL, Answer);
}

uint32_t PerformRequest(const struct plan_step *Step, struct plan_answer *Answer)
{
    switch (Step->operation) {
    case PLAN_OPEN:
        return Open(Step, Answer);
    case PLAN_COPY:
        return CopyFile(plan_part(Step, PLAN_NAME), plan_part(Step, PLAN_DETAIL),
                        &Answer->information);
    case PLAN_CLOSE:
        return Close(Step->operands.request.handle);
    case PLAN_WAIT:
    case PLAN_CANCEL:
        return Wait(Step, Answer);
    default:
        return Transfer(Step, Answer);
    }
}

void CloseRequestHandles(void)
{
    while (FileCount != 0) {
        Close(--FileCount);
    }
}
