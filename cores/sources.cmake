# The cores' sources, for this folder's build and for library/.
set(portable_sources
    control/activities.c control/plan.c control/step.c
    kd/link.c kd/wire.c
    log/file.c log/reader.c log/record.c log/writer.c
    patch/edit.c patch/far_operand.c patch/faults.c patch/gateway.c patch/move.c patch/plan.c
    patch/site.c patch/status.c patch/writer.c
    pdb/decoration.c pdb/msf.c pdb/symbols.c pdb/types.c
    pe/config.c pe/epilogue.c pe/image.c pe/linkage.c pe/map.c pe/optimize.c pe/search.c
    pe/symbols.c pe/unwind.c pe/unwind_info.c
    probe/addresses.c probe/tp.c probe/tp_retry.c probe/tp_site.c
    x86/decode.c x86/emulate.c x86/features.c x86/flow.c x86/forms.c x86/prepare.c x86/refusal.c
    x86/actions/access.c x86/actions/arithmetic.c x86/actions/bits.c x86/actions/control.c
    x86/actions/exchange.c x86/actions/flags.c x86/actions/move.c x86/actions/multiply.c
    x86/actions/operand.c x86/actions/shift.c x86/actions/string.c x86/actions/vector.c)

# What runs inside a probe must leave the vector registers alone.
set(probe_sources probe/fbt.c probe/shadow.c probe/stub.c)

set(ipt_sources ipt/blocks.c ipt/clock.c ipt/flow.c ipt/gap.c ipt/packet.c ipt/runs.c ipt/walker.c)

set(ntfs_sources ntfs/file.c ntfs/snapshot.c ntfs/volume.c)
