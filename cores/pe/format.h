/* The on-disk structures of a PE image, after Microsoft's "PE Format" specification. */
#pragma once

#include "cores/base/bytes.h"

enum pe_machine {
    PE_MACHINE_X86 = 0x014c,
    PE_MACHINE_X64 = 0x8664,
};

enum {
    PE_DOS_MAGIC = 0x5a4d,     /* "MZ" */
    PE_SIGNATURE = 0x00004550, /* "PE\0\0" */
    PE_MAGIC_32 = 0x10b,
    PE_MAGIC_64 = 0x20b,
    PE_FILE_RELOCS_STRIPPED = 0x0001,
    PE_FILE_DLL = 0x2000,
    PE_SUBSYSTEM_NATIVE = 1,
};

#define PE_SECTION_DISCARDABLE 0x02000000U
#define PE_SECTION_EXECUTE     0x20000000U
#define PE_SECTION_WRITE       0x80000000U

enum pe_directory_index {
    PE_DIRECTORY_EXPORT = 0,
    PE_DIRECTORY_IMPORT = 1,
    PE_DIRECTORY_EXCEPTION = 3,
    PE_DIRECTORY_RELOCATION = 5,
    PE_DIRECTORY_DEBUG = 6,
    PE_DIRECTORY_LOAD_CONFIG = 10,
    PE_DIRECTORY_CLR = 14,
    PE_DIRECTORY_COUNT = 16,
};

struct pe_dos_header {
    uint16_t magic;
    uint8_t unused[58];
    uint32_t pe_offset;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_dos_header) == 64, "DOS header");

struct pe_file_header {
    uint32_t signature;
    uint16_t machine;
    uint16_t section_count;
    uint32_t timestamp;
    uint32_t symbol_table;
    uint32_t symbol_count;
    uint16_t optional_header_size;
    uint16_t characteristics;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_file_header) == 24, "signature and COFF header");

/*
 * The part of the optional header that has one layout in PE32 and PE32+. Four pointer-sized stack
 * and heap sizes follow it, and then struct pe_directory_table.
 */
struct pe_optional_header {
    uint16_t magic;
    uint16_t linker_version;
    uint32_t code_and_data_sizes[3];
    uint32_t entry_point;
    uint32_t code_base;
    uint64_t image_base; /* in PE32, the upper half alone */
    uint32_t section_alignment;
    uint32_t file_alignment;
    uint16_t versions[8];
    uint32_t image_size;
    uint32_t headers_size;
    uint32_t checksum;
    uint16_t subsystem;
    uint16_t dll_characteristics;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_optional_header) == 72, "optional header");

struct pe_directory {
    uint32_t rva;
    uint32_t size;
} WIRE_FORMAT;

struct pe_directory_table {
    uint32_t loader_flags;
    uint32_t count;
    struct pe_directory entries[];
} WIRE_FORMAT;

struct pe_section {
    char name[8];
    uint32_t virtual_size;
    uint32_t rva;
    uint32_t file_size;
    uint32_t file_offset;
    uint32_t object_file_fields[3];
    uint32_t characteristics;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_section) == 40, "section header");

struct pe_export_directory {
    uint32_t flags;
    uint32_t timestamp;
    uint32_t version;
    uint32_t name;
    uint32_t ordinal_base;
    uint32_t address_count;
    uint32_t name_count;
    uint32_t addresses;
    uint32_t names;
    uint32_t name_ordinals;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_export_directory) == 40, "export directory");

struct pe_import_descriptor {
    uint32_t lookup_table;
    uint32_t timestamp;
    uint32_t forwarder_chain;
    uint32_t name;
    uint32_t address_table;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_import_descriptor) == 20, "import descriptor");

struct pe_relocation_block {
    uint32_t page;
    uint32_t size; /* with this header; 16-bit entries follow */
} WIRE_FORMAT;

enum pe_relocation_type {
    PE_RELOCATION_PADDING = 0,
    PE_RELOCATION_32 = 3,
    PE_RELOCATION_64 = 10,
};

enum {
    PE_DEBUG_CODEVIEW = 2,
    PE_CODEVIEW_RSDS = 0x53445352,
};

struct pe_debug_entry {
    uint32_t flags;
    uint32_t timestamp;
    uint32_t version;
    uint32_t type;
    uint32_t size;
    uint32_t rva;
    uint32_t file_offset;
} WIRE_FORMAT;
_Static_assert(sizeof(struct pe_debug_entry) == 28, "debug directory entry");

struct pe_codeview {
    uint32_t signature;
    uint8_t guid[16];
    uint32_t age;
    char path[];
} WIRE_FORMAT;

/* The start of a .NET assembly's CLI header. */
struct pe_clr_header {
    uint32_t size;
    uint16_t version[2];
    struct pe_directory metadata;
    uint32_t flags;
} WIRE_FORMAT;

enum {
    PE_CLR_IL_ONLY = 1
};

/* Offsets of SecurityCookie in the load configuration. */
enum {
    PE_LOAD_CONFIG_COOKIE_32 = 60,
    PE_LOAD_CONFIG_COOKIE_64 = 88,
};

/* From the cookie on, its fields are the size of a pointer, up to the 32 bits of flags. */
enum pe_load_config_field {
    PE_CONFIG_COOKIE,
    PE_CONFIG_HANDLER_TABLE,
    PE_CONFIG_HANDLER_COUNT,
    PE_CONFIG_GUARD_CHECK,
    PE_CONFIG_GUARD_DISPATCH,
    PE_CONFIG_GUARD_TABLE,
    PE_CONFIG_GUARD_COUNT,
    PE_CONFIG_GUARD_FLAGS,
};

enum {
    PE_GUARD_EXTRA_BYTES_SHIFT = 28 /* in the flags: how many bytes follow each RVA in the table */
};
