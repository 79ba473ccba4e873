/* What x86 calling conventions add to a C name. */
#include "cores/pdb/symbols.h"

/* Where the name's `@8` starts, or 0. C++ has its own scheme. */
static size_t find_suffix(const char *name)
{
    size_t suffix = 0;

    for (size_t i = 1; name[0] != '?' && name[0] != '\0' && name[i] != '\0'; i++) {
        if (name[i] == '@' && name[i + 1] != '\0') {
            suffix = i;
        } else if (name[i] < '0' || name[i] > '9') {
            suffix = 0;
        }
    }
    return suffix;
}

struct pdb_decoration pdb_decoration_of(const char *name)
{
    const size_t suffix = find_suffix(name);
    struct pdb_decoration decoration = {PDB_CDECL, 0};

    if (suffix == 0 || name[suffix - 1] == '@') { /* `Name@@8` is __vectorcall. */
        return decoration;
    }
    decoration.convention = name[0] == '@' ? PDB_FASTCALL : PDB_STDCALL;
    for (const char *digit = name + suffix + 1; *digit && decoration.bytes <= UINT16_MAX; digit++) {
        decoration.bytes = decoration.bytes * 10 + (uint32_t)(*digit - '0');
    }
    return decoration;
}

char *pdb_undecorate(char *name, bool is_export)
{
    const size_t suffix = find_suffix(name);

    if (suffix) {
        name[suffix] = '\0';
    }
    return name + ((name[0] == '@' && suffix) || (name[0] == '_' && (suffix || !is_export)));
}
