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

size_t NAME(spn)(const CHARACTER *Text, const CHARACTER *Set)
{
    size_t Length = 0;

    while (Text[Length] && NAME(chr)(Set, Text[Length])) {
        Length++;
    }
    return Length;
}

size_t NAME(cspn)(const CHARACTER *Text, const CHARACTER *Set)
{
    size_t Length = 0;

    while (!NAME(chr)(Set, Text[Length])) { /* which finds the terminator too */
        Length++;
    }
    return Length;
}

CHARACTER *NAME(tok_s)(CHARACTER *Text, const CHARACTER *Delimiters, CHARACTER **Rest)
{
    if (!Rest || !Delimiters || (!Text && !*Rest)) {
        return NULL;
    }
    CHARACTER *Token = Text ? Text : *Rest;

    Token += NAME(spn)(Token, Delimiters);
    *Rest = Token + NAME(cspn)(Token, Delimiters);
    if (**Rest) {
        *(*Rest)++ = 0;
    }
    return *Token ? Token : NULL;
}

CHARACTER *EXTRA(lwr)(CHARACTER *Text)
{
    for (CHARACTER *Next = Text; *Next; Next++) {
        *Next = (CHARACTER)tolower((UNSIGNED)*Next);
    }
    return Text;
}

CHARACTER *EXTRA(upr)(CHARACTER *Text)
{
    for (CHARACTER *Next = Text; *Next; Next++) {
        *Next = (CHARACTER)toupper((UNSIGNED)*Next);
    }
    return Text;
}

CHARACTER *EXTRA(rev)(CHARACTER *Text)
{
    for (size_t Low = 0, High = NAME(len)(Text); Low + 1 < High; Low++, High--) {
        const CHARACTER Moved = Text[Low];

        Text[Low] = Text[High - 1];
        Text[High - 1] = Moved;
    }
    return Text;
}

CHARACTER *EXTRA(nset)(CHARACTER *Text, SOUGHT Value, size_t Limit)
{
    for (size_t Index = 0; Index < Limit && Text[Index]; Index++) {
        Text[Index] = (CHARACTER)Value;
    }
    return Text;
}

/* The _s forms. Text that does not fit leaves the target empty, unless `Limit` is _TRUNCATE. */
errno_t NAME(ncat_s)(CHARACTER *To, size_t Capacity, const CHARACTER *From, size_t Limit)
{
    if (!To || Capacity == 0) {
        return EINVAL;
    }
    const size_t Used = NAME(nlen)(To, Capacity);
    const size_t Room = Capacity - Used;

    if (Room == 0 || (!From && Limit != 0)) {
        To[0] = 0;
        return EINVAL;
    }
    const bool Fits = Limit < Room || NAME(nlen)(From, Room) < Room;
    if (!Fits && Limit != _TRUNCATE) {
        To[0] = 0;
        return ERANGE;
    }
    NAME(ncat)(To, From, min(Limit, Room - 1));
    return Fits ? 0 : STRUNCATE;
}

errno_t NAME(cat_s)(CHARACTER *To, size_t Capacity, const CHARACTER *From)
{
    return NAME(ncat_s)(To, Capacity, From, _TRUNCATE - 1);
}

errno_t NAME(ncpy_s)(CHARACTER *To, size_t Capacity, const CHARACTER *From, size_t Limit)
{
    if (To && Capacity != 0) {
        To[0] = 0;
    }
    return NAME(ncat_s)(To, Capacity, From, Limit);
}

errno_t NAME(cpy_s)(CHARACTER *To, size_t Capacity, const CHARACTER *From)
{
    return NAME(ncpy_s)(To, Capacity, From, _TRUNCATE - 1);
}

#undef CHARACTER
#undef UNSIGNED
#undef SOUGHT
#undef NAME
#undef EXTRA
