//! The extensions that a RISC-V file says it was built for.

use object::LittleEndian;
use object::elf::FileHeader32;
use object::read::elf::AttributesSection;

use super::Firmware;

/// `Tag_RISCV_arch`. As with every odd tag, its value is a string.
const ARCHITECTURE_TAG: u64 = 5;

impl Firmware {
    /// Whether `-march` named an extension with a name of several letters. A file without attributes names none.
    pub fn is_built_for(&self, extension: &str) -> bool {
        let section = self.sections.iter().find(|section| section.name == ".riscv.attributes");
        let architecture = section.and_then(|section| architecture(&self.file[section.in_file.clone()]));
        // Such as `rv32i2p1_m2p0_zicond1p0`.
        let mut versions =
            architecture.unwrap_or_default().split('_').filter_map(|it| it.strip_prefix(extension));
        versions.any(|version| version.chars().all(|letter| letter.is_ascii_digit() || letter == 'p'))
    }
}

fn architecture(section: &[u8]) -> Option<&str> {
    let section = AttributesSection::<FileHeader32<LittleEndian>>::new(LittleEndian, section).ok()?;
    let own = section.subsections().ok()?.map_while(Result::ok).find(|part| part.vendor() == b"riscv")?;
    let mut attributes = own.subsubsections().next().ok()??.attributes();
    loop {
        match attributes.read_tag().ok()?? {
            ARCHITECTURE_TAG => return str::from_utf8(attributes.read_string().ok()?).ok(),
            tag if tag % 2 == 1 => _ = attributes.read_string().ok()?,
            _ => _ = attributes.read_integer().ok()?,
        }
    }
}
