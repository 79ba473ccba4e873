/* Compiled only: our structures and constants against mingw-w64's. */
#include <windef.h>

#include "cores/pe/unwind_info.h"

#define SAME_PLACE(ours, field, theirs, Field)                                                     \
    _Static_assert(offsetof(struct ours, field) == offsetof(theirs, Field), #ours "." #field)
#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)

SAME_PLACE(pe_dos_header, pe_offset, IMAGE_DOS_HEADER, e_lfanew);
SAME_PLACE(pe_file_header, timestamp, IMAGE_NT_HEADERS64, FileHeader.TimeDateStamp);
SAME_PLACE(pe_file_header, characteristics, IMAGE_NT_HEADERS64, FileHeader.Characteristics);
SAME_PLACE(pe_optional_header, entry_point, IMAGE_OPTIONAL_HEADER64, AddressOfEntryPoint);
SAME_PLACE(pe_optional_header, image_base, IMAGE_OPTIONAL_HEADER64, ImageBase);
SAME_PLACE(pe_optional_header, image_size, IMAGE_OPTIONAL_HEADER64, SizeOfImage);
SAME_PLACE(pe_optional_header, image_size, IMAGE_OPTIONAL_HEADER32, SizeOfImage);
SAME_PLACE(pe_optional_header, subsystem, IMAGE_OPTIONAL_HEADER32, Subsystem);
SAME_PLACE(pe_section, file_offset, IMAGE_SECTION_HEADER, PointerToRawData);
SAME_PLACE(pe_section, characteristics, IMAGE_SECTION_HEADER, Characteristics);
SAME_PLACE(pe_export_directory, name_ordinals, IMAGE_EXPORT_DIRECTORY, AddressOfNameOrdinals);
SAME_PLACE(pe_import_descriptor, address_table, IMAGE_IMPORT_DESCRIPTOR, FirstThunk);
SAME_PLACE(pe_debug_entry, rva, IMAGE_DEBUG_DIRECTORY, AddressOfRawData);
SAME_PLACE(pe_function, unwind_info, RUNTIME_FUNCTION, UnwindData);

SAME(PE_LOAD_CONFIG_COOKIE_32, offsetof(IMAGE_LOAD_CONFIG_DIRECTORY32, SecurityCookie));
SAME(PE_LOAD_CONFIG_COOKIE_64, offsetof(IMAGE_LOAD_CONFIG_DIRECTORY64, SecurityCookie));
SAME(PE_LOAD_CONFIG_COOKIE_32 + PE_CONFIG_HANDLER_COUNT * sizeof(DWORD),
     offsetof(IMAGE_LOAD_CONFIG_DIRECTORY32, SEHandlerCount));
SAME(PE_FILE_DLL, IMAGE_FILE_DLL);
SAME(PE_RELOCATION_32, IMAGE_REL_BASED_HIGHLOW);
SAME(PE_DIRECTORY_EXCEPTION, IMAGE_DIRECTORY_ENTRY_EXCEPTION);
SAME(PE_DIRECTORY_LOAD_CONFIG, IMAGE_DIRECTORY_ENTRY_LOAD_CONFIG);
SAME(PE_RELOCATION_64, IMAGE_REL_BASED_DIR64);
SAME(PE_SECTION_DISCARDABLE, IMAGE_SCN_MEM_DISCARDABLE);
SAME(PE_SECTION_EXECUTE, IMAGE_SCN_MEM_EXECUTE);
SAME(PE_UNWIND_CHAINED, UNW_FLAG_CHAININFO);
