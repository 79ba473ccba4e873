/* A DLL that the subject loads when it is well under way. */
#include "cores/ports/win32/win32.h"

int count_letters(const char *text);

int count_letters(const char *text)
{
    int count = 0;

    for (; *text != '\0'; text++) {
        count += IsCharAlphaA(*text) != FALSE;
    }
    return count;
}
