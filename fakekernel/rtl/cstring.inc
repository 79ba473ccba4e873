/* The string functions for one character type. cstring.c includes this twice. */

size_t NAME(nlen)(const CHARACTER *Text, size_t Limit)
{
    size_t Length = 0;

    while (Length < Limit && Text[Length]) {
        Length++;
    }
    return Length;
}

size_t NAME(len)(const CHARACTER *Text)
{
    return NAME(nlen)(Text, MAXSIZE_T);
}

int NAME(ncmp)(const CHARACTER *Left, const CHARACTER *Right, size_t Limit)
{
    for (; Limit > 0; Limit--, Left++, Right++) {
        if (*Left != *Right || !*Left) {
            return (UNSIGNED)*Left - (UNSIGNED)*Right;
        }
    }
    return 0;
}

int NAME(cmp)(const CHARACTER *Left, const CHARACTER *Right)
{
    return NAME(ncmp)(Left, Right, MAXSIZE_T);
}

int EXTRA(nicmp)(const CHARACTER *Left, const CHARACTER *Right, size_t Limit)
{
    for (; Limit > 0; Limit--, Left++, Right++) {
        const int Difference = tolower((UNSIGNED)*Left) - tolower((UNSIGNED)*Right);

        if (Difference != 0 || !*Left) {
            return Difference;
        }
    }
    return 0;
}

int EXTRA(icmp)(const CHARACTER *Left, const CHARACTER *Right)
{
    return EXTRA(nicmp)(Left, Right, MAXSIZE_T);
}

CHARACTER *NAME(cpy)(CHARACTER *To, const CHARACTER *From)
{
    return memcpy(To, From, (NAME(len)(From) + 1) * sizeof(*To));
}

CHARACTER *NAME(ncpy)(CHARACTER *To, const CHARACTER *From, size_t Count)
{
    const size_t Length = NAME(nlen)(From, Count);

    memset(To + Length, 0, (Count - Length) * sizeof(*To));
    return memcpy(To, From, Length * sizeof(*To));
}

CHARACTER *NAME(ncat)(CHARACTER *To, const CHARACTER *From, size_t Limit)
{
    const size_t Length = NAME(nlen)(From, Limit);
    CHARACTER *End = To + NAME(len)(To);

    memcpy(End, From, Length * sizeof(*To));
    End[Length] = 0;
    return To;
}

CHARACTER *NAME(cat)(CHARACTER *To, const CHARACTER *From)
{
    return NAME(ncat)(To, From, MAXSIZE_T);
}

CHARACTER *NAME(chr)(const CHARACTER *Text, SOUGHT Sought)
{
    for (; *Text != (CHARACTER)Sought; Text++) {
        if (!*Text) {
            return NULL;
        }
    }
    return (CHARACTER *)Text;
}

CHARACTER *NAME(rchr)(const CHARACTER *Text, SOUGHT Sought)
{
    for (size_t Count = NAME(len)(Text) + 1; Count > 0; Count--) {
        if (Text[Count - 1] == (CHARACTER)Sought) {
            return (CHARACTER *)Text + Count - 1;
        }
    }
    return NULL;
}

CHARACTER *NAME(str)(const CHARACTER *Text, const CHARACTER *Sought)
{
    for (const size_t Length = NAME(len)(Sought); NAME(ncmp)(Text, Sought, Length) != 0; Text++) {
        if (!*Text) {
            return NULL;
        }
    }
    return (CHARACTER *)Text;
}

#undef CHARACTER
#undef UNSIGNED
#undef SOUGHT
#undef NAME
#undef EXTRA
