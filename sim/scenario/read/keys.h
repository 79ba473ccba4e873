/* Lists of keys, which are words with spaces between them, and what a wrong key may have meant. */
#pragma once

#define KEYS_OF_PRINTS  "prints never-prints"
#define KEYS_OF_RESULTS "status information out buffer"
#define KEYS_OF_RUN     "outcome bugcheck cause events dropped"
#define KEYS_OF_BYTES   "text utf16 u8 u16 u32 u64 pointer file repeat times"

/* The word's place in the list, whatever its case, or -1. */
int keys_find(const char *words, const char *word);

/* Where a key that is not among `known` belongs, or else which of those is nearest to it. */
char *keys_advise(const char *key, const char *known);
