#include "sim/debug/symbol_file.h"

#include <elf.h>

#include "sim/debug/frames.h"
#include "sim/inspect/functions.h"
#include "sim/machine/ram.h"

enum section {
    SECTION_NULL,
    SECTION_TEXT,
    SECTION_SYMBOLS,
    SECTION_NAMES,
    SECTION_FRAMES,
    SECTION_COUNT,
};

struct elf {
    GByteArray *bytes;
    GString *names;
    bool is_wide;
    Elf64_Shdr sections[SECTION_COUNT];
};

/* Appends a struct of the file's class. The fields have the same names in both. */
#define PUT(elf, Type, ...)                                                                        \
    ((elf)->is_wide ? put(elf, &(Elf64_##Type){__VA_ARGS__}, sizeof(Elf64_##Type))                 \
                    : put(elf, &(Elf32_##Type){__VA_ARGS__}, sizeof(Elf32_##Type)))
#define SIZE_OF(elf, Type) ((elf)->is_wide ? sizeof(Elf64_##Type) : sizeof(Elf32_##Type))

static void put(const struct elf *elf, const void *bytes, size_t size)
{
    g_byte_array_append(elf->bytes, bytes, (guint)size);
}

static uint32_t add_name(const struct elf *elf, const char *name)
{
    const size_t offset = elf->names->len;

    g_string_append_len(elf->names, name, (gssize)strlen(name) + 1);
    return (uint32_t)offset;
}

static void put_section(struct elf *elf, enum section section, const void *bytes, size_t size)
{
    elf->sections[section].sh_offset = elf->bytes->len;
    elf->sections[section].sh_size = size;
    put(elf, bytes, size);
}

/* A 32-bit file has only 32-bit addresses. */
#pragma clang diagnostic ignored "-Wshorten-64-to-32"
#pragma clang diagnostic ignored "-Wimplicit-int-conversion"

static void put_symbols(struct elf *elf, struct module *module)
{
    const GPtrArray *functions = module_functions(module)->functions;
    Elf64_Shdr *section = &elf->sections[SECTION_SYMBOLS];

    section->sh_offset = elf->bytes->len;
    PUT(elf, Sym, 0);
    for (size_t i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];

        /* Of the names at one address, GDB shows the last. */
        for (size_t j = function->names->len; j-- > 0;) {
            const uint32_t name = add_name(elf, function->names->pdata[j]);

            PUT(elf, Sym, .st_name = name, .st_value = module->base + function->rva,
                .st_size = function->size, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                .st_shndx = SECTION_TEXT);
        }
    }
    section->sh_size = elf->bytes->len - section->sh_offset;
}

static void describe_sections(struct elf *elf, const struct module *module)
{
    elf->sections[SECTION_TEXT] = (Elf64_Shdr){
        .sh_name = add_name(elf, ".text"),
        .sh_type = SHT_NOBITS,
        .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
        .sh_addr = module->base,
        .sh_size = module->pe.size,
    };
    elf->sections[SECTION_SYMBOLS] = (Elf64_Shdr){
        .sh_name = add_name(elf, ".symtab"),
        .sh_type = SHT_SYMTAB,
        .sh_link = SECTION_NAMES,
        .sh_info = 1, /* the first that is not local */
        .sh_entsize = SIZE_OF(elf, Sym),
    };
    elf->sections[SECTION_NAMES] =
        (Elf64_Shdr){.sh_name = add_name(elf, ".strtab"), .sh_type = SHT_STRTAB};
    elf->sections[SECTION_FRAMES] =
        (Elf64_Shdr){.sh_name = add_name(elf, ".debug_frame"), .sh_type = SHT_PROGBITS};
}

/* The section headers' place is known in advance: they come directly after these two. */
static void put_headers(const struct elf *elf, const struct module *module)
{
    PUT(elf, Ehdr,
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, elf->is_wide ? ELFCLASS64 : ELFCLASS32,
                    ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC, .e_machine = elf->is_wide ? EM_X86_64 : EM_386, .e_version = EV_CURRENT,
        .e_phoff = SIZE_OF(elf, Ehdr), .e_shoff = SIZE_OF(elf, Ehdr) + SIZE_OF(elf, Phdr),
        .e_ehsize = SIZE_OF(elf, Ehdr), .e_phentsize = SIZE_OF(elf, Phdr), .e_phnum = 1,
        .e_shentsize = SIZE_OF(elf, Shdr), .e_shnum = SECTION_COUNT, .e_shstrndx = SECTION_NAMES);
    PUT(elf, Phdr, .p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_vaddr = module->base,
        .p_memsz = module->pe.size, .p_align = PAGE_SIZE);
    for (const Elf64_Shdr *section = elf->sections; section < elf->sections + SECTION_COUNT;
         section++) {
        PUT(elf, Shdr, section->sh_name, section->sh_type, section->sh_flags, section->sh_addr,
            section->sh_offset, section->sh_size, section->sh_link, section->sh_info, 0,
            section->sh_entsize);
    }
}

GBytes *symbol_file_make(struct module *module)
{
    g_autoptr(GString) names = g_string_new_len("", 1);
    g_autoptr(GByteArray) headers = g_byte_array_new();
    g_autoptr(GBytes) frames = module->arch == ARCH_X64
                                   ? frames_translate(&module->pe, module->base)
                                   : g_bytes_new(NULL, 0);
    struct elf elf = {g_byte_array_new(), names, module->arch == ARCH_X64, {{0}}};
    GByteArray *file = elf.bytes;

    describe_sections(&elf, module);
    put_headers(&elf, module); /* to make room */
    put_symbols(&elf, module);
    put_section(&elf, SECTION_FRAMES, g_bytes_get_data(frames, NULL), g_bytes_get_size(frames));
    put_section(&elf, SECTION_NAMES, names->str, names->len);

    elf.bytes = headers;
    put_headers(&elf, module);
    memcpy(file->data, headers->data, headers->len);
    return g_byte_array_free_to_bytes(file);
}
