/* After LLVM's "The PDB TPI and IPI Streams" and "CodeView Type Records". */
#include "cores/pdb/types.h"

enum {
    STREAM_TYPES = 2,
    MAX_INDIRECTIONS = 8, /* modifiers, enumerations and forward references */
    NO_TYPE = 0,
    SIMPLE_KIND_MASK = 0xff,
    SIMPLE_MODE_SHIFT = 8,
    SIMPLE_MODE_POINTER_32 = 4,
    SIMPLE_MODE_POINTER_64 = 6,
    POINTER_SIZE_SHIFT = 13,
    POINTER_SIZE_MASK = 0x3f,
    PROPERTY_FORWARD = 0x80,
    PROPERTY_UNIQUE_NAME = 0x200,
    FUNCTION_RETURNS_BUFFER = 1,
};

enum leaf {
    LF_MODIFIER = 0x1001,
    LF_POINTER = 0x1002,
    LF_PROCEDURE = 0x1008,
    LF_MFUNCTION = 0x1009,
    LF_ARGLIST = 0x1201,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_NUMERIC = 0x8000, /* A smaller leaf is its own value. */
    LF_USHORT = 0x8002,
    LF_LONG = 0x8003,
    LF_ULONG = 0x8004,
};

struct types_header {
    uint32_t version;
    uint32_t size;
    uint32_t first;
    uint32_t end;
} WIRE_FORMAT;

struct call_fields {
    uint8_t convention;
    uint8_t options;
    uint16_t count;
    uint32_t list;
} WIRE_FORMAT;

/* The start of a record. */
struct record {
    uint16_t size; /* of all that follows this field */
    uint16_t leaf;
    union {
        uint32_t modified;
        struct {
            uint32_t referent;
            uint32_t attributes;
        } WIRE_FORMAT pointer;
        struct {
            uint32_t result;
            struct call_fields call;
        } WIRE_FORMAT procedure;
        struct {
            uint32_t result;
            uint32_t class;
            uint32_t this;
            struct call_fields call;
        } WIRE_FORMAT method;
        struct {
            uint32_t count;
            uint32_t types[PDB_MAX_PARAMETERS];
        } WIRE_FORMAT list;
        struct {
            uint16_t member_count;
            uint16_t properties;
            uint32_t fields;   /* A union's size follows. An enumeration has its integer here. */
            uint32_t bases[2]; /* A structure's size follows. Then come the names. */
        } WIRE_FORMAT aggregate;
    } WIRE_FORMAT;
} WIRE_FORMAT;

/* What a record's end cuts off reads as zeros. */
static bool read_record(const struct pdb_types *types, uint64_t offset, struct record *record)
{
    uint16_t size;

    *record = (struct record){0};
    if (!msf_stream_read(&types->stream, offset, &size, sizeof(size))) {
        return false;
    }
    const size_t whole = sizeof(size) + size;
    return msf_stream_read(&types->stream, offset, record,
                           whole < sizeof(*record) ? whole : sizeof(*record));
}

static bool read_type(const struct pdb_types *types, uint32_t index, struct record *record)
{
    return index - types->first < types->count &&
           read_record(types, types->entries[index - types->first].offset, record);
}

static bool is_aggregate(const struct record *record)
{
    return record->leaf >= LF_CLASS && record->leaf <= LF_UNION;
}

/* Gives an aggregate's size, and where in its record the names start. */
static bool read_size(const struct record *record, uint32_t *size, size_t *names)
{
    const size_t place = offsetof(struct record, aggregate.bases) +
                         (record->leaf == LF_UNION ? 0 : sizeof(record->aggregate.bases));
    const uint8_t *number = (const uint8_t *)record + place;
    const uint16_t leaf = load16(number);

    *size = leaf;
    *names = place + sizeof(leaf);
    if (leaf == LF_USHORT) {
        *size = load16(number + sizeof(leaf));
        *names += sizeof(uint16_t);
    } else if (leaf == LF_LONG || leaf == LF_ULONG) {
        *size = load32(number + sizeof(leaf));
        *names += sizeof(uint32_t);
    }
    return leaf < LF_NUMERIC || (leaf >= LF_USHORT && leaf <= LF_ULONG);
}

/* FNV-1a over the name and, if there is one, the unique name. It is never 0. */
static uint32_t hash_names(const struct pdb_types *types, uint32_t offset,
                           const struct record *record)
{
    const size_t end = sizeof(record->size) + record->size;
    unsigned names_left = record->aggregate.properties & PROPERTY_UNIQUE_NAME ? 2 : 1;
    uint32_t hash = 0x811c9dc5;
    uint8_t piece[64];
    uint32_t size;
    size_t next;

    read_size(record, &size, &next);
    for (; next < end && names_left != 0; next += sizeof(piece)) {
        const size_t length = end - next < sizeof(piece) ? end - next : sizeof(piece);

        if (!msf_stream_read(&types->stream, (uint64_t)offset + next, piece, length)) {
            break;
        }
        for (size_t i = 0; i < length && names_left != 0; i++) {
            hash = (hash ^ piece[i]) * 0x01000193;
            names_left -= piece[i] == '\0';
        }
    }
    return hash ?: 1;
}

bool pdb_types_open(struct pdb_types *types, const struct msf_file *msf)
{
    struct types_header header;

    *types = (struct pdb_types){0};
    if (!msf_stream_open(msf, STREAM_TYPES, &types->stream) ||
        !msf_stream_read(&types->stream, 0, &header, sizeof(header)) ||
        header.end <= header.first ||
        header.end - header.first > types->stream.size / offsetof(struct record, modified)) {
        return false;
    }
    types->start = header.size;
    types->first = header.first;
    types->count = header.end - header.first;
    return true;
}

void pdb_types_index(struct pdb_types *types, struct pdb_type_entry *entries)
{
    uint64_t offset = types->start;
    struct record record;
    uint32_t count = 0;

    for (; count < types->count && read_record(types, offset, &record); count++) {
        const bool defines =
            is_aggregate(&record) && !(record.aggregate.properties & PROPERTY_FORWARD);

        entries[count].offset = (uint32_t)offset;
        entries[count].name_hash = defines ? hash_names(types, (uint32_t)offset, &record) : 0;
        offset += sizeof(record.size) + record.size;
    }
    types->entries = entries;
    types->count = count;
}

/* Points a forward reference's entry at its definition, so that the search happens once. */
static bool resolve(struct pdb_types *types, uint32_t index, const struct record *forward)
{
    struct pdb_type_entry *entry = &types->entries[index - types->first];
    const uint32_t hash = hash_names(types, entry->offset, forward);

    for (uint32_t i = 0; i < types->count; i++) {
        if (types->entries[i].name_hash == hash) {
            entry->offset = types->entries[i].offset;
            return true;
        }
    }
    entry->offset = types->stream.size;
    return false;
}

static bool simple_value(uint32_t index, struct pdb_value *value)
{
    static const struct {
        struct pdb_value value;
        uint8_t kinds[12];
    } groups[] = {
        {{0, PDB_INTEGER}, {0x03}},
        {{1, PDB_INTEGER}, {0x10, 0x20, 0x30, 0x68, 0x69, 0x70, 0x7c}},
        {{2, PDB_INTEGER}, {0x11, 0x21, 0x31, 0x71, 0x72, 0x73, 0x7a}},
        {{4, PDB_INTEGER}, {0x08, 0x12, 0x22, 0x32, 0x74, 0x75, 0x7b}},
        {{8, PDB_INTEGER}, {0x13, 0x23, 0x33, 0x76, 0x77}},
        {{4, PDB_FLOAT}, {0x40}},
        {{8, PDB_FLOAT}, {0x41}},
    };
    const uint32_t mode = index >> SIMPLE_MODE_SHIFT;

    if (mode != 0) {
        *value = (struct pdb_value){
            mode == SIMPLE_MODE_POINTER_64 ? sizeof(uint64_t) : sizeof(uint32_t), PDB_INTEGER};
        return mode == SIMPLE_MODE_POINTER_32 || mode == SIMPLE_MODE_POINTER_64;
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const uint8_t *kind = groups[i].kinds; *kind != NO_TYPE; kind++) {
            if (*kind == (index & SIMPLE_KIND_MASK)) {
                *value = groups[i].value;
                return true;
            }
        }
    }
    return false;
}

static bool read_value(struct pdb_types *types, uint32_t index, struct pdb_value *value)
{
    struct record record;
    size_t names;

    for (unsigned i = 0; i < MAX_INDIRECTIONS && read_type(types, index, &record); i++) {
        if (record.leaf == LF_POINTER) {
            *value = (struct pdb_value){
                record.pointer.attributes >> POINTER_SIZE_SHIFT & POINTER_SIZE_MASK, PDB_INTEGER};
            return value->size != 0;
        }
        if (record.leaf == LF_MODIFIER || record.leaf == LF_ENUM) {
            index = record.leaf == LF_ENUM ? record.aggregate.fields : record.modified;
        } else if (is_aggregate(&record) && !(record.aggregate.properties & PROPERTY_FORWARD)) {
            value->class = PDB_AGGREGATE;
            return read_size(&record, &value->size, &names);
        } else if (!is_aggregate(&record) || !resolve(types, index, &record)) {
            return false;
        }
    }
    return index < types->first && simple_value(index, value);
}

static bool read_convention(uint8_t number, enum pdb_convention *convention)
{
    static const uint8_t numbers[] = {
        [PDB_CDECL] = 0x00, [PDB_STDCALL] = 0x07, [PDB_FASTCALL] = 0x04, [PDB_THISCALL] = 0x0b};

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == number) {
            *convention = (enum pdb_convention)i;
            return true;
        }
    }
    return false;
}

static bool read_parameters(struct pdb_types *types, uint32_t index,
                            struct pdb_signature *signature)
{
    struct record record;

    if (!read_type(types, index, &record) || record.leaf != LF_ARGLIST ||
        record.list.count > PDB_MAX_PARAMETERS) {
        return false;
    }
    signature->is_variadic =
        record.list.count != 0 && record.list.types[record.list.count - 1] == NO_TYPE;
    signature->count = record.list.count - signature->is_variadic;
    for (unsigned i = 0; i < signature->count; i++) {
        if (!read_value(types, record.list.types[i], &signature->parameters[i]) ||
            signature->parameters[i].size == 0) {
            return false;
        }
    }
    return true;
}

bool pdb_types_signature(struct pdb_types *types, uint32_t index, struct pdb_signature *signature)
{
    struct record record;
    struct pdb_value result;

    if (!read_type(types, index, &record) ||
        (record.leaf != LF_PROCEDURE && record.leaf != LF_MFUNCTION) ||
        !read_value(types, record.procedure.result, &result)) {
        return false;
    }
    const bool is_method = record.leaf == LF_MFUNCTION;
    const struct call_fields call = is_method ? record.method.call : record.procedure.call;
    const bool fits_registers =
        result.size <= sizeof(uint64_t) && (result.size & (result.size - 1)) == 0;

    *signature = (struct pdb_signature){.has_this = is_method && record.method.this != NO_TYPE};
    signature->returns_buffer =
        result.class == PDB_AGGREGATE &&
        (!fits_registers || signature->has_this || (call.options & FUNCTION_RETURNS_BUFFER));
    return read_convention(call.convention, &signature->convention) &&
           read_parameters(types, call.list, signature);
}

bool pdb_signatures_equal(const struct pdb_signature *left, const struct pdb_signature *right)
{
    return left->convention == right->convention && left->has_this == right->has_this &&
           left->returns_buffer == right->returns_buffer &&
           left->is_variadic == right->is_variadic && left->count == right->count &&
           __builtin_memcmp(left->parameters, right->parameters,
                            left->count * sizeof(left->parameters[0])) == 0;
}
