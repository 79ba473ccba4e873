#include "sim/inspect/path.h"

enum {
    MAX_GLANCE = 400 /* instructions */
};

void code_reader_init(struct code_reader *reader, const struct pe_image *image)
{
    reader->image = image;
    zydis_init(&reader->decoder, pe_image_mode(image) == X86_MODE_32 ? ARCH_X86 : ARCH_X64);
}

/* Zeros decode, but no compiler writes `add [rax], al`. */
bool path_decode(const struct code_reader *reader, struct path *path, struct decoded_insn *insn)
{
    const struct pe_section *section = pe_image_section(reader->image, path->rva);

    if (!section || !(section->characteristics & PE_SECTION_EXECUTE)) {
        return false;
    }
    const uint8_t *code = reader->image->data + path->rva;
    const size_t size = section->rva + pe_section_size(section) - path->rva;

    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&reader->decoder, code, size, &insn->info, insn->operands)) ||
        (insn->info.length == 2 && load16(code) == 0)) {
        return false;
    }
    path->rva += insn->info.length;
    return true;
}

void path_fork(GArray *paths, const struct path *path, uint32_t rva)
{
    struct path branch = *path;

    branch.rva = rva;
    g_array_append_val(paths, branch);
}

bool path_glance(const struct code_reader *reader, uint32_t rva, struct track *track,
                 unsigned *popped)
{
    g_autoptr(GArray) paths = g_array_new(FALSE, FALSE, sizeof(struct path));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct decoded_insn insn;

    path_fork(paths, &(struct path){.track = *track}, rva);
    for (size_t i = 0; i < paths->len; i++) {
        struct path path = g_array_index(paths, struct path, i);

        while (g_hash_table_size(seen) < MAX_GLANCE &&
               g_hash_table_add(seen, GUINT_TO_POINTER(path.rva)) &&
               path_decode(reader, &path, &insn) &&
               insn.info.meta.category != ZYDIS_CATEGORY_INTERRUPT &&
               insn.info.mnemonic != ZYDIS_MNEMONIC_UD2) {
            const ZydisInstructionCategory category = insn.info.meta.category;

            if (category == ZYDIS_CATEGORY_RET) {
                *track = path.track;
                *popped = popped_by(&insn);
                return insn.info.mnemonic == ZYDIS_MNEMONIC_RET;
            }
            if (category == ZYDIS_CATEGORY_CALL) {
                track_call(&path.track, NULL, 0);
            } else if (is_direct(&insn)) {
                path_fork(paths, &path, target_of(&path, &insn));
            } else {
                track_instruction(&path.track, &insn);
            }
            if (category == ZYDIS_CATEGORY_UNCOND_BR) {
                break;
            }
        }
    }
    return false;
}

unsigned path_call(const struct code_reader *reader, struct path *path,
                   const struct decoded_insn *insn)
{
    struct track callee = track_start(reader->image->pointer_size);
    unsigned popped = 0;
    const bool is_known = pe_image_mode(reader->image) == X86_MODE_32 && is_direct(insn) &&
                          target_of(path, insn) != path->rva &&
                          path_glance(reader, target_of(path, insn), &callee, &popped);

    track_call(&path->track, is_known ? &callee : NULL, popped);
    return is_known ? callee.habits : 0;
}
