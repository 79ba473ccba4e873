/* Objects' security descriptors, and the access that they allow. */
#include "fakekernel/ob/internal.h"

VOID NTAPI RtlMapGenericMask(PACCESS_MASK Access, PGENERIC_MAPPING Mapping)
{
    const ACCESS_MASK Asked = *Access;

    *Access = (Asked | (Asked & GENERIC_READ ? Mapping->GenericRead : 0) |
               (Asked & GENERIC_WRITE ? Mapping->GenericWrite : 0) |
               (Asked & GENERIC_EXECUTE ? Mapping->GenericExecute : 0) |
               (Asked & GENERIC_ALL ? Mapping->GenericAll : 0)) &
              ~(GENERIC_READ | GENERIC_WRITE | GENERIC_EXECUTE | GENERIC_ALL);
}

ACCESS_MASK ObpMapAccess(const OBJECT_TYPE *Type, ACCESS_MASK Access)
{
    if (Access & MAXIMUM_ALLOWED) {
        Access |= GENERIC_ALL;
    }
    RtlMapGenericMask(&Access, (PGENERIC_MAPPING)&Type->Mapping);
    return Access & (Type->ValidAccess | ACCESS_SYSTEM_SECURITY);
}

NTSTATUS ObCheckAccess(PVOID Object, const OBJECT_TYPE *Type, KPROCESSOR_MODE Mode,
                       ACCESS_MASK *Access)
{
    *Access = ObpMapAccess(Type, *Access);
    return STATUS_SUCCESS;
}
