#include "cores/ports/win32/controller/controller.h"

#include <shellapi.h>

/* Behind the word at `text`, and the spaces after that. */
static wchar_t *skip_word(wchar_t *text)
{
    for (bool is_quoted = false; *text != L'\0' && (is_quoted || *text > L' '); text++) {
        is_quoted ^= *text == L'"';
    }
    return text + wcsspn(text, L" \t");
}

/* The program gets its command line as it was typed, since each has its own rules for quotes. */
static void split_line(struct options *options, wchar_t *line)
{
    options->after_verb = skip_word(skip_word(line));
    for (wchar_t *word = line; *word != L'\0'; word = skip_word(word)) {
        if (wcsncmp(word, L"-- ", 3) == 0) {
            options->program = skip_word(word);
            *word = L'\0';
            return;
        }
    }
}

static bool take_number(const wchar_t *name, const wchar_t *value, uint32_t highest,
                        uint32_t *number)
{
    wchar_t *end;

    *number = wcstoul(value, &end, 10);
    return (end != value && *end == L'\0' && *number <= highest) ||
           refuse(L"%ls: '%ls' is not a number from 0 to %u", name, value, highest);
}

static bool take_bytes(struct options *options, const wchar_t *name, const char *text)
{
    struct pe_signature key;

    if (wcscmp(name, L"--switch-signature") == 0) {
        return pe_signature_parse(&options->switch_signature, text) ||
               refuse(L"%ls takes %d to %d pairs of hex digits, with ?? between them for any byte",
                      name, PE_SHORTEST_SIGNATURE, PE_LONGEST_SIGNATURE);
    }
    options->hides_names =
        pe_signature_parse(&key, text) && key.size == SIPHASH_KEY_SIZE && !strchr(text, '?');
    memcpy(options->name_key, key.bytes, sizeof(options->name_key));
    return options->hides_names ||
           refuse(L"%ls takes %d pairs of hex digits", name, SIPHASH_KEY_SIZE);
}

static bool take_spec(struct options *options, const wchar_t *value, const char *text)
{
    if (options->spec_count == MOST_SPECS) {
        return refuse(L"it takes %d probes; use globs", MOST_SPECS);
    }
    options->spec_texts[options->spec_count] = value;
    return spec_parse(&options->specs[options->spec_count++], text) ||
           refuse(L"probe '%ls' is not provider:module:function[:entry|return]", value);
}

static bool take_option(struct options *options, const wchar_t *name, const wchar_t *value)
{
    const struct {
        const wchar_t *name;
        uint32_t *number;
        uint32_t highest;
    } numbers[] = {
        {L"--milliseconds", &options->milliseconds, INT32_MAX},
        {L"--next-thread", &options->next_thread, LOG_MAX_ARGUMENTS},
        {L"--rotate-mb", &options->rotate_mebibytes, 1024},
        {L"--rotate-seconds", &options->rotate_seconds, UINT32_MAX / 1000},
        {L"--idle-seconds", &options->idle_seconds, UINT32_MAX / 1000},
        {L"--idle-percent", &options->idle_percent, 100},
    };
    char text[PATH_LENGTH] = "";

    WideCharToMultiByte(CP_UTF8, 0, value, -1, text, sizeof(text) - 1, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (wcscmp(name, numbers[i].name) == 0) {
            return take_number(name, value, numbers[i].highest, numbers[i].number);
        }
    }
    if (wcscmp(name, L"--probe") == 0 || wcscmp(name, L"-p") == 0) {
        return take_spec(options, value, text);
    }
    if (wcscmp(name, L"--name-key") == 0 || wcscmp(name, L"--switch-signature") == 0) {
        return take_bytes(options, name, text);
    }
    if (wcscmp(name, L"--output") == 0 || wcscmp(name, L"-o") == 0) {
        options->output = value;
    } else if (wcscmp(name, L"--kernel-pdb") == 0) {
        options->kernel_pdb = value;
    } else if (wcscmp(name, L"--volume") == 0 && options->volume_count < MOST_OPERANDS) {
        options->volumes[options->volume_count++] = value;
    } else {
        return refuse(L"there is no option %ls, or it is given too often; see ntsimctl --help",
                      name);
    }
    return true;
}

const wchar_t *parse_options(struct options *options)
{
    wchar_t *line = _wcsdup(GetCommandLineW());
    int count;

    split_line(options, line);
    options->rotate_mebibytes = 50;
    options->rotate_seconds = 3600;
    options->idle_seconds = 7200;
    options->idle_percent = 90;

    wchar_t **words = CommandLineToArgvW(line, &count);

    for (int i = 2; i < count; i++) {
        wchar_t *word = words[i];
        wchar_t *equals = wcschr(word, L'=');

        if (word[0] != L'-') {
            options->operands[min(options->operand_count, MOST_OPERANDS - 1)] = word;
            options->operand_count++;
            continue;
        }
        if (equals) {
            *equals = L'\0';
        }
        if (wcscmp(word, L"--help") == 0) {
            return word;
        }
        if (!equals && i + 1 == count) {
            refuse(L"%ls needs a value", word);
            return NULL;
        }
        if (!take_option(options, word, equals ? equals + 1 : words[++i])) {
            return NULL;
        }
    }
    return count > 1 ? words[1] : L"";
}
