/*
 * A program to trace. Each of its threads has a window, and pumps messages through it. With the
 * argument "spin" they do so until there is a file "stop".
 */
#include "cores/ports/win32/win32.h"

enum {
    THREAD_COUNT = 4,
    MESSAGE_COUNT = 250,
    OWN_EXCEPTION = 0x20000123,
    OWN_ERROR = 1234,
    OWN_STATUS = 7,
};

void start(void);

static bool is_spinning;

static LRESULT square(WPARAM number)
{
    return (LRESULT)(number * number);
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM first, LPARAM second)
{
    return message == WM_USER ? square(first) : DefWindowProcW(window, message, first, second);
}

static DWORD pump(HWND window)
{
    DWORD sum = 0;
    MSG message;

    for (WPARAM i = 0; i < MESSAGE_COUNT; i++) {
        PostMessageW(window, WM_USER, i, 0);
        GetMessageW(&message, window, WM_USER, WM_USER);
        sum += (DWORD)DispatchMessageW(&message) + (DWORD)SendMessageW(window, WM_USER, 1, 0);
    }
    return sum;
}

/* Every round must give what the first did. */
static DWORD WINAPI work(void *unused)
{
    HWND window =
        CreateWindowExW(0, L"subject", NULL, 0, 0, 0, 0, 0, HWND_MESSAGE, NULL, NULL, NULL);
    const DWORD sum = pump(window);

    while (is_spinning && GetFileAttributesW(L"stop") == INVALID_FILE_ATTRIBUTES) {
        if (pump(window) != sum) {
            return 0;
        }
        Sleep(1);
    }
    return sum;
}

static void thrower(DWORD code)
{
    RaiseException(code, 0, 0, NULL);
}

static void middle(DWORD code)
{
    thrower(code);
    printf("not reached\n");
}

static DWORD catcher(DWORD code)
{
    __try {
        middle(code);
    } __except (EXCEPTION_EXECUTE_HANDLER) {
        return code;
    }
    return 0;
}

static void use_later(void)
{
    HMODULE library = LoadLibraryW(L"later.dll");
    int (*count_letters)(const char *) = (void *)GetProcAddress(library, "count_letters");

    printf("letters %d\n", count_letters("a1b2c"));
    FreeLibrary(library);
}

void start(void)
{
    HANDLE threads[THREAD_COUNT];
    DWORD sum;

    is_spinning = wcsstr(GetCommandLineW(), L" spin") != NULL;
    RegisterClassW(&(WNDCLASSW){.lpfnWndProc = on_message, .lpszClassName = L"subject"});
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        threads[i] = CreateThread(NULL, 0, work, NULL, 0, NULL);
    }
    if (is_spinning) {
        FILE *file = fopen("pid", "wb");

        fprintf(file, "%lu", GetCurrentProcessId());
        fclose(file);
    }
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        WaitForSingleObject(threads[i], INFINITE);
        GetExitCodeThread(threads[i], &sum);
        printf("sum %lu\n", sum);
    }
    use_later();
    use_later();
    printf("caught %lx\n", catcher(OWN_EXCEPTION));
    SetLastError(OWN_ERROR);
    printf("error %lu\n", GetLastError());
    exit(OWN_STATUS);
}
