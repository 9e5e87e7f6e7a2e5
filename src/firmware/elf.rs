//! Checks an ELF file and takes its segments, sections and symbols.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use object::read::elf::{ElfFile32, ProgramHeader, SectionHeader};
use object::{
    Architecture as Machine, CompressionFormat, LittleEndian, Object, ObjectKind, ObjectSection,
    ObjectSymbol, SectionKind, SymbolKind, elf,
};

use super::names::SourceName;
use super::symbols::{Declared, Symbol, Symbols};
use super::{Architecture, Firmware, Section, Segment};
use crate::base::error::{Error, Result, bail};

type Elf<'a> = ElfFile32<'a, LittleEndian>;

/// Of all debug sections once they are decompressed. It is the limit on the file itself.
const MOST_DEBUG_BYTES: u64 = 1 << 30;
const SUPPORTED: &str = "aleak runs 32-bit little-endian RISC-V and Arm firmware";

pub(super) fn parse(path: &Path, file: Vec<u8>) -> Result<Firmware> {
    let architecture = architecture(&file)?;
    let elf = Elf::parse(&file[..]).map_err(damaged)?;
    match elf.kind() {
        ObjectKind::Executable => {}
        ObjectKind::Relocatable => bail!("this is an object file; link it first"),
        _ => bail!("this is not an executable with fixed addresses; link it with `-static -no-pie`"),
    }
    let has_thumb_bit = elf.entry() & 1 == 1;
    let firmware = Firmware {
        path: path.to_owned(),
        architecture,
        entry: elf.entry() as u32 & !1,
        segments: loaded_segments(&elf)?.into(),
        thread_locals: segments(&elf, elf::PT_TLS)?.pop(),
        sections: sections(&elf)?.into(),
        symbols: Symbols::new(symbols(&elf, architecture)).into(),
        mapping: mapping(&elf).into(),
        dwarf: Arc::default(),
        lines: Arc::default(),
        debug: Arc::default(),
        file: file.into(),
    };
    // Where a linker script names no entry, the linker makes one up, which lacks the Thumb bit.
    let entry = firmware.reset_vector().filter(|_| !has_thumb_bit).unwrap_or(firmware.entry);
    Ok(Firmware { entry, ..firmware })
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the ELF file is damaged or cut short: {cause}"))
}

fn architecture(file: &[u8]) -> Result<Architecture> {
    if !file.starts_with(b"\x7fELF") {
        bail!("this is not an ELF file; give the linker's output, not a source, a raw image or a hex file");
    }
    let object = object::File::parse(file).map_err(damaged)?;
    match object.architecture() {
        _ if !object.is_little_endian() => bail!("this ELF file is big-endian; {SUPPORTED}"),
        Machine::Riscv32 => Ok(Architecture::Rv32),
        Machine::Arm => Ok(Architecture::Armv7m),
        Machine::Riscv64 => bail!(
            "this ELF file is for 64-bit RISC-V; {SUPPORTED}, so compile with `-march=rv32imc -mabi=ilp32`"
        ),
        other => bail!("this ELF file is for the architecture {other:?}; {SUPPORTED}"),
    }
}

fn loaded_segments(elf: &Elf) -> Result<Vec<Segment>> {
    let segments = segments(elf, elf::PT_LOAD)?;
    if segments.iter().all(|segment| segment.bytes.is_empty()) {
        bail!("this ELF file holds nothing to load");
    }
    Ok(segments)
}

fn segments(elf: &Elf, wanted: elf::ProgramType) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    for (index, header) in elf.elf_program_headers().iter().enumerate() {
        let kind = header.p_type(LittleEndian);
        if kind == elf::PT_INTERP {
            bail!("this program is linked dynamically; link it with `-static`");
        }
        let size = header.p_memsz(LittleEndian);
        if kind != wanted || size == 0 {
            continue;
        }
        let broken = |cause| damaged(format!("segment {index} {cause}"));
        let bytes = header.data(LittleEndian, elf.data()).map_err(|()| broken("lies outside the file"))?;
        let stored = bytes.len() as u32;
        let bss_size = size.checked_sub(stored).ok_or_else(|| broken("is smaller than its content"))?;
        let (load_address, run_address) = (header.p_paddr(LittleEndian), header.p_vaddr(LittleEndian));
        let fits = |start: u32, size: u32| start.checked_add(size.saturating_sub(1)).is_some();
        if !fits(run_address, size) || !fits(load_address, stored) {
            return Err(broken("ends beyond the address space"));
        }
        segments.push(Segment { load_address, run_address, bytes: bytes.to_vec(), bss_size });
    }
    Ok(segments)
}

fn sections(elf: &Elf) -> Result<Vec<Section>> {
    let (mut sections, mut debug_bytes) = (Vec::new(), 0u64);
    for section in elf.sections() {
        let (Some((start, size)), Ok(name)) = (section.file_range(), section.name()) else { continue };
        if size == 0 {
            continue;
        }
        if start + size > elf.data().len() as u64 {
            return Err(damaged(format!("section `{name}` lies outside the file")));
        }
        let flags = section.elf_section_header().sh_flags(LittleEndian);
        let loaded = if flags.contains(elf::SHF_ALLOC) { size } else { 0 };
        let range = section.compressed_file_range().map_err(|cause| damaged(format!("`{name}`: {cause}")))?;
        let compressed = (range.format != CompressionFormat::None).then_some(range);
        debug_bytes = debug_bytes.saturating_add(compressed.map_or(0, |range| range.uncompressed_size));
        if debug_bytes > MOST_DEBUG_BYTES {
            bail!("its compressed sections hold more than the limit of {} MiB", MOST_DEBUG_BYTES >> 20);
        }
        sections.push(Section {
            // `-gz=zlib-gnu` marks a compressed section by its name.
            name: name.replace(".zdebug_", ".debug_"),
            compressed,
            in_file: start as usize..(start + size) as usize,
            addresses: section.address()..section.address() + loaded,
            is_writable: flags.contains(elf::SHF_WRITE),
            is_code: flags.contains(elf::SHF_EXECINSTR),
        });
    }
    Ok(sections)
}

/// `None` if the section is damaged. It yields no more than its header says, which [`sections`] has bounded.
pub(super) fn decompress(file: &[u8], range: object::CompressedFileRange) -> Option<Vec<u8>> {
    let packed = range.data(file).ok()?.data;
    let (size, mut bytes) = (range.uncompressed_size, Vec::new());
    match range.format {
        CompressionFormat::Zlib => {
            flate2::bufread::ZlibDecoder::new(packed).take(size).read_to_end(&mut bytes).ok()?;
        }
        CompressionFormat::Zstandard => {
            bytes.try_reserve_exact(size as usize).ok()?;
            ruzstd::decoding::FrameDecoder::new().decode_all_to_vec(packed, &mut bytes).ok()?;
        }
        _ => return None,
    }
    (bytes.len() as u64 == size).then_some(bytes)
}

/// `$d` marks data for disassemblers, and `$a`, `$t` and `$x` instructions.
fn mapping(elf: &Elf) -> Vec<(u32, char)> {
    let is_loaded = |index| {
        let section = elf.section_by_index(index);
        section.is_ok_and(|it| it.elf_section_header().sh_flags(LittleEndian).contains(elf::SHF_ALLOC))
    };
    let marks = elf.symbols().filter(|symbol| symbol.section_index().is_some_and(is_loaded));
    let marks = marks.filter_map(|symbol| {
        Some((symbol.address() as u32, symbol.name().ok()?.strip_prefix('$')?.chars().next()?))
    });
    let mut marks: Vec<(u32, char)> = marks.collect();
    // Data of no length leaves its mark on the instruction that follows.
    marks.sort_unstable_by_key(|&(address, letter)| (address, letter != 'd'));
    marks
}

fn symbols(elf: &Elf, architecture: Architecture) -> Vec<Declared> {
    let mut declared = Vec::new();
    // A file symbol precedes the local symbols of its file.
    let mut current_file = None;
    for symbol in elf.symbols() {
        let Ok(name) = symbol.name() else { continue };
        if symbol.kind() == SymbolKind::File {
            current_file = Some(name).filter(|name| !name.is_empty());
            continue;
        }
        // `$t`, `$d` and `$x` mark code and data for disassemblers; `.L` labels are the assembler's.
        let is_marker = name.is_empty() || name.starts_with('$') || name.starts_with(".L");
        if is_marker
            || symbol.is_undefined()
            || matches!(symbol.kind(), SymbolKind::Section | SymbolKind::Tls)
        {
            continue;
        }
        let section = symbol.section_index().and_then(|index| elf.section_by_index(index).ok());
        let is_function = symbol.kind() == SymbolKind::Text;
        let in_code = section.as_ref().is_some_and(|section| section.kind() == SectionKind::Text);
        let thumb_bit = u32::from(is_function && architecture == Architecture::Armv7m);
        declared.push(Declared {
            symbol: Symbol {
                name: name.to_owned(),
                source_name: SourceName::demangle(name),
                address: symbol.address() as u32 & !thumb_bit,
                size: symbol.size() as u32,
                is_code: is_function || (in_code && symbol.kind() != SymbolKind::Data),
                is_function: is_function && symbol.size() > 0,
                file: current_file.filter(|_| symbol.is_local()).map(str::to_owned),
            },
            section: section.map(|section| section.address()..section.address() + section.size()),
        });
    }
    declared
}
