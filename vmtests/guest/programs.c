/* Programs. CreateProcess would refuse a native one. */
#include "fakekernel/ntdll/ntdll.h"
#include "vmtests/guest/guest.h"

enum {
    NORMALIZED = 1
};

uint32_t run_program(const struct plan_step *step, struct plan_answer *answer)
{
    RTL_USER_PROCESS_PARAMETERS *parameters;
    RTL_USER_PROCESS_INFORMATION child = {.Length = sizeof(child)};
    PROCESS_BASIC_INFORMATION ending;
    UNICODE_STRING path;
    UNICODE_STRING dos_path;
    UNICODE_STRING line;

    RtlInitUnicodeString(&path, plan_part(step, PLAN_NAME));
    RtlInitUnicodeString(&dos_path, path.Buffer + wcslen(L"\\??\\"));
    RtlInitUnicodeString(&line, plan_part(step, PLAN_DETAIL));

    NTSTATUS status = RtlCreateProcessParametersEx(&parameters, &dos_path, NULL, NULL, &line, NULL,
                                                   NULL, NULL, NULL, NULL, NORMALIZED);

    if (NT_SUCCESS(status)) {
        status = RtlCreateUserProcess(&path, OBJ_CASE_INSENSITIVE, parameters, NULL, NULL, NULL,
                                      FALSE, NULL, NULL, &child);
        RtlDestroyProcessParameters(parameters);
    }
    if (NT_SUCCESS(status)) {
        send_notice(NOTICE_PROCESS,
                    &(struct notice_process){HandleToUlong(child.ClientId.UniqueProcess),
                                             step->operands.file});
        NtResumeThread(child.Thread, NULL);
        ZwWaitForSingleObject(child.Process, FALSE, NULL);
        status = NtQueryInformationProcess(child.Process, ProcessBasicInformation, &ending,
                                           sizeof(ending), NULL);
        answer->information = (ULONG)ending.ExitStatus;
        NtClose(child.Thread);
        NtClose(child.Process);
    }
    return status;
}
