#include "cores/pdb/symbols.h"

enum {
    STREAM_INFO = 1,
    STREAM_DBI = 3,
    NO_STREAM = 0xffff,
    DEBUG_STREAM_OMAP_FROM_SOURCE = 4,
    MODULE_SIGNATURE_SIZE = 4,
    PUBLIC_IS_FUNCTION = 2,
    MACHINE_X86 = 0x014c,
};

enum record_kind {
    S_PUB32 = 0x110e,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
};

struct info_header {
    uint32_t version;
    uint32_t signature;
    uint32_t age;
    uint8_t guid[16];
} WIRE_FORMAT;

struct dbi_header {
    uint32_t version_signature;
    uint32_t version;
    uint32_t age;
    uint16_t globals_stream;
    uint16_t build;
    uint16_t publics_stream;
    uint16_t dll_version;
    uint16_t records_stream;
    uint16_t dll_rebuild;
    uint32_t modules_size;
    uint32_t contributions_size;
    uint32_t section_map_size;
    uint32_t sources_size;
    uint32_t type_servers_size;
    uint32_t mfc_type_server;
    uint32_t debug_streams_size;
    uint32_t edit_and_continue_size;
    uint16_t flags;
    uint16_t machine;
    uint32_t padding;
} WIRE_FORMAT;
_Static_assert(sizeof(struct dbi_header) == 64, "DBI header");

/* Two strings follow, and then padding to four bytes. */
struct module_header {
    uint8_t contribution[32];
    uint16_t flags;
    uint16_t stream;
    uint32_t symbols_size;
    uint8_t lines_and_sources[24];
} WIRE_FORMAT;
_Static_assert(sizeof(struct module_header) == 64, "DBI module entry");

struct record_header {
    uint16_t size; /* of all that follows this field */
    uint16_t kind;
} WIRE_FORMAT;

struct procedure_record {
    uint32_t scope_links[3];
    uint32_t size;
    uint32_t body_range[2];
    uint32_t type;
    uint32_t offset;
    uint16_t section;
    uint8_t flags;
} WIRE_FORMAT;
_Static_assert(sizeof(struct procedure_record) == 35, "S_GPROC32");

struct public_record {
    uint32_t flags;
    uint32_t offset;
    uint16_t section;
} WIRE_FORMAT;

struct symbol_walk {
    const struct msf_file *msf;
    pdb_symbol_visitor *visit;
    void *context;
    bool undecorates;
    bool wants_data;
    uint64_t bytes_left; /* Sound streams do not overlap, so together they fit the file. */
};

const char *pdb_status_text(enum pdb_status status)
{
    static const char *const texts[] = {
        [PDB_OK] = "no error",
        [PDB_NOT_PDB] = "it is not a PDB file",
        [PDB_DAMAGED] = "it is damaged or truncated",
        [PDB_REARRANGED] = "its addresses need OMAP translation, which ntsim lacks",
    };
    return texts[status];
}

static bool open_dbi(const struct msf_file *msf, struct msf_stream *dbi, struct dbi_header *header)
{
    return msf_stream_open(msf, STREAM_DBI, dbi) &&
           msf_stream_read(dbi, 0, header, sizeof(*header));
}

static bool has_omap(const struct msf_stream *dbi, const struct dbi_header *header)
{
    const uint64_t table = sizeof(*header) + (uint64_t)header->modules_size +
                           header->contributions_size + header->section_map_size +
                           header->sources_size + header->type_servers_size +
                           header->edit_and_continue_size;
    const uint64_t entry = DEBUG_STREAM_OMAP_FROM_SOURCE * sizeof(uint16_t);
    uint16_t stream;

    return entry < header->debug_streams_size &&
           msf_stream_read(dbi, table + entry, &stream, sizeof(stream)) && stream != NO_STREAM;
}

enum pdb_status pdb_open(struct pdb_file *pdb, const void *data, size_t size)
{
    struct msf_stream stream;
    struct info_header info;
    struct dbi_header dbi;

    if (!msf_open(&pdb->msf, data, size)) {
        return PDB_NOT_PDB;
    }
    if (!msf_stream_open(&pdb->msf, STREAM_INFO, &stream) ||
        !msf_stream_read(&stream, 0, &info, sizeof(info)) || !open_dbi(&pdb->msf, &stream, &dbi)) {
        return PDB_DAMAGED;
    }
    __builtin_memcpy(pdb->guid, info.guid, sizeof(pdb->guid));
    pdb->age = dbi.age; /* The other age also counts edits made after linking. */
    return has_omap(&stream, &dbi) ? PDB_REARRANGED : PDB_OK;
}

/* The record's body is [offset, end). Its name follows its fixed fields. */
static bool visit_record(const struct symbol_walk *walk, const struct msf_stream *stream,
                         uint16_t kind, uint64_t offset, uint64_t end)
{
    char name[PDB_MAX_NAME];
    struct pdb_symbol symbol;

    if (kind == S_PUB32) {
        struct public_record record;
        if (!msf_stream_read(stream, offset, &record, sizeof(record))) {
            return false;
        }
        if (((record.flags & PUBLIC_IS_FUNCTION) == 0) != walk->wants_data) {
            return true;
        }
        symbol = (struct pdb_symbol){
            .kind = PDB_PUBLIC, .name = name, .section = record.section, .offset = record.offset};
        offset += sizeof(record);
    } else if (kind == S_LPROC32 || kind == S_GPROC32 || kind == S_LPROC32_ID ||
               kind == S_GPROC32_ID) {
        struct procedure_record record;
        if (!msf_stream_read(stream, offset, &record, sizeof(record))) {
            return false;
        }
        symbol = (struct pdb_symbol){
            .kind = PDB_PROCEDURE,
            .name = name,
            .section = record.section,
            .offset = record.offset,
            .size = record.size,
            .type = kind == S_LPROC32 || kind == S_GPROC32 ? record.type : 0, /* not an id */
            .is_static = kind == S_LPROC32 || kind == S_LPROC32_ID,
        };
        offset += sizeof(record);
    } else {
        return true;
    }

    const size_t length = end - offset < sizeof(name) ? (size_t)(end - offset) : sizeof(name) - 1;
    if (offset > end || !msf_stream_read(stream, offset, name, length)) {
        return false;
    }
    name[length] = '\0';
    if (walk->undecorates && symbol.kind == PDB_PUBLIC) {
        symbol.decoration = pdb_decoration_of(name);
        symbol.name = pdb_undecorate(name, false);
    }
    walk->visit(walk->context, &symbol);
    return true;
}

static bool visit_records(struct symbol_walk *walk, const struct msf_stream *stream,
                          uint64_t offset, uint64_t end)
{
    if (end > walk->bytes_left) {
        return false;
    }
    walk->bytes_left -= end;

    while (range_fits(offset, sizeof(struct record_header), end)) {
        struct record_header header;

        if (!msf_stream_read(stream, offset, &header, sizeof(header))) {
            return false;
        }
        const uint64_t next = offset + sizeof(header.size) + header.size;
        if (!visit_record(walk, stream, header.kind, offset + sizeof(header), next)) {
            return false;
        }
        offset = next;
    }
    return true;
}

static bool skip_string(const struct msf_stream *stream, uint64_t *offset)
{
    char character;

    do {
        if (!msf_stream_read(stream, (*offset)++, &character, 1)) {
            return false;
        }
    } while (character != '\0');
    return true;
}

static bool visit_modules(struct symbol_walk *walk, const struct msf_stream *dbi, uint64_t end)
{
    for (uint64_t offset = sizeof(struct dbi_header); offset < end; offset = align_up(offset, 4)) {
        struct module_header module;
        struct msf_stream stream;

        if (!msf_stream_read(dbi, offset, &module, sizeof(module))) {
            return false;
        }
        offset += sizeof(module);
        for (unsigned name = 0; name < 2; name++) {
            if (!skip_string(dbi, &offset)) {
                return false;
            }
        }
        if (module.stream != NO_STREAM &&
            (!msf_stream_open(walk->msf, module.stream, &stream) ||
             !visit_records(walk, &stream, MODULE_SIGNATURE_SIZE, module.symbols_size))) {
            return false;
        }
    }
    return true;
}

static bool visit_publics(struct symbol_walk *walk, const struct dbi_header *header)
{
    struct msf_stream stream;

    walk->bytes_left = walk->msf->size;
    return header->records_stream == NO_STREAM ||
           (msf_stream_open(walk->msf, header->records_stream, &stream) &&
            visit_records(walk, &stream, 0, stream.size));
}

enum pdb_status pdb_functions_visit(const struct pdb_file *pdb, pdb_symbol_visitor *visit,
                                    void *context)
{
    struct symbol_walk walk = {
        .msf = &pdb->msf, .visit = visit, .context = context, .bytes_left = pdb->msf.size};
    struct msf_stream stream;
    struct dbi_header header;

    if (!open_dbi(&pdb->msf, &stream, &header)) {
        return PDB_DAMAGED;
    }
    walk.undecorates = header.machine == MACHINE_X86;
    const bool has_all_procedures =
        visit_modules(&walk, &stream, sizeof(header) + (uint64_t)header.modules_size);

    return visit_publics(&walk, &header) && has_all_procedures ? PDB_OK : PDB_DAMAGED;
}

enum pdb_status pdb_data_visit(const struct pdb_file *pdb, pdb_symbol_visitor *visit, void *context)
{
    struct symbol_walk walk = {
        .msf = &pdb->msf, .visit = visit, .context = context, .wants_data = true};
    struct msf_stream stream;
    struct dbi_header header;

    return open_dbi(&pdb->msf, &stream, &header) && visit_publics(&walk, &header) ? PDB_OK
                                                                                  : PDB_DAMAGED;
}
