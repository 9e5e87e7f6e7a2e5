//! Why a Cortex-M3 or M4 traps at an instruction.

const SPECIAL_REGISTER: &str =
    "Armv7-M has no such special register; the code may be built for Armv8-M or Cortex-A";
const DSP_EXTENSION: &str = "the core lacks this instruction; those of the DSP extension need cortex-m4";
const ARMV8: &str =
    "this instruction belongs to Armv8-M, which the core lacks; build with -mcpu=cortex-m4 or cortex-m3";

pub(in crate::isa) fn trap_cause(bits: u32) -> Option<&'static str> {
    let [first, second] = [bits as u16, (bits >> 16) as u16];
    let is_data_processing = second >> 15 == 0;
    Some(match first {
        0xec00..=0xeeff | 0xfc00..=0xfeff if second >> 9 & 7 == 5 => {
            "floating-point arithmetic is not modelled, and only cortex-m4 has floating-point moves and loads"
        }
        0xec00..=0xefff | 0xfc00.. => "the core has no coprocessor and no vector extension",
        0xde00..=0xdfff => "this instruction raises an exception, and exceptions are not modelled",
        0xf000..=0xf7ff if second & 0xd001 == 0xc000 => {
            "this calls A32 code, and a Cortex-M runs only Thumb code; link libraries that were built with -mthumb"
        }
        // Loop instructions; load-acquire and store-release; `tt`; `sg`; `csel`; `bxns` and `blxns`.
        0xf000..=0xf7ff if second & 0xd001 == 0xc001 => ARMV8,
        0xe8c0..=0xe8df if second & 0x80 != 0 => ARMV8,
        0xe840..=0xe84f if second >> 12 == 15 => ARMV8,
        0xe97f => ARMV8,
        0xea50..=0xea5f if !is_data_processing => ARMV8,
        0x4700..=0x47ff if first & 4 != 0 => ARMV8,
        0xf380..=0xf3ff if second >> 12 == 8 => SPECIAL_REGISTER,
        0xb660..=0xb67f => SPECIAL_REGISTER,
        0xfa00..=0xfbff | 0xeac0..=0xeacf => DSP_EXTENSION,
        0xf320..=0xf32f | 0xf3a0..=0xf3af if is_data_processing => DSP_EXTENSION,
        0x4700..=0x47ff => "the target's lowest bit is 0, so it is A32 and not Thumb code",
        0xb400..=0xb5ff | 0xbc00..=0xbdff | 0xc000..=0xcfff | 0xe800..=0xe9ff => {
            "the address is not aligned, or the loaded program counter's lowest bit is 0"
        }
        _ => return None,
    })
}
