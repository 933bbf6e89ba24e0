//! Skips parsing for Lua that was compiled with the program, which would otherwise be half of start-up.
//!
//! Bytecode is found by the source that it came from, so an edited file simply has none.

/// Pairs of source and bytecode, sorted by the length of the source. Each was compiled with an empty name.
pub type Precompiled = &'static [(&'static [u8], &'static [u8])];

/// In Lua 5.4's `ldump.c`, the chunk's name follows a header and the count of upvalues.
const NAME_AT: usize = 32;
const EMPTY_NAME: u8 = 0x81;

/// The bytecode of `source`, under the name that errors should show.
pub(crate) fn find(precompiled: Precompiled, source: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let same_length = &precompiled[precompiled.partition_point(|(known, _)| known.len() < source.len())..];
    let (_, bytecode) = same_length
        .iter()
        .take_while(|(known, _)| known.len() == source.len())
        .find(|(known, _)| *known == source)?;
    let (header, [EMPTY_NAME, rest @ ..]) = bytecode.split_at_checked(NAME_AT)? else { return None };
    // A size is written seven bits at a time, the last byte marked. Two bytes cover any path.
    let size = u16::try_from(name.len() + 1).ok().filter(|size| size >> 14 == 0)?;
    Some([header, &[(size >> 7) as u8, size as u8 | 0x80], name, rest].concat())
}
