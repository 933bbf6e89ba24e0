//! Rules out files that cannot match a pattern, by the three-byte runs that every match must hold.
//!
//! A signature is a one-hash Bloom filter of a file's trigrams, with ASCII case folded. It may say yes to
//! a file that does not match, and never says no to one that does.

use regex_syntax::hir::{Class, Hir, HirKind};

const MOST_BITS: usize = 1 << 20;
const FEWEST_BITS: usize = 1 << 8;

pub(super) struct Signature(Box<[u64]>);

impl Signature {
    pub fn of(text: &[u8]) -> Self {
        // A byte for each bit at first: a plain store is twice as quick as setting a bit.
        let mut seen = vec![0u8; text.len().next_power_of_two().clamp(FEWEST_BITS, MOST_BITS)];
        let mask = seen.len() - 1;
        hashes(text).for_each(|hash| seen[hash as usize & mask] = 1);
        let mut words: Vec<u64> = seen.as_chunks().0.iter().map(pack).collect();
        // Text repeats itself, so fold the filter in half for as long as it stays sparse enough to be useful.
        while words.len() * 64 > FEWEST_BITS {
            let (low, high) = words.split_at(words.len() / 2);
            let folded: Vec<u64> = low.iter().zip(high).map(|(low, high)| low | high).collect();
            if folded.iter().map(|word| word.count_ones() as usize).sum::<usize>() > folded.len() * 64 * 2 / 5
            {
                break;
            }
            words = folded;
        }
        Self(words.into())
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }

    pub fn may_match(&self, needs: &Needs) -> bool {
        match needs {
            Needs::Trigram(hash) => self.0[(*hash as usize / 64) % self.0.len()] >> (hash % 64) & 1 == 1,
            Needs::All(parts) => parts.iter().all(|part| self.may_match(part)),
            Needs::Any(parts) => parts.iter().any(|part| self.may_match(part)),
        }
    }
}

/// Makes a bit of each byte, which is 0 or 1.
fn pack(bytes: &[u8; 64]) -> u64 {
    // The product has the low bit of each of eight bytes in its top byte.
    let eight =
        |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]).wrapping_mul(0x0102_0408_1020_4080);
    u64::from_le_bytes(std::array::from_fn(|index| (eight(index) >> 56) as u8))
}

/// What a text must hold for a pattern to match in it.
pub(super) enum Needs {
    Trigram(u32),
    All(Vec<Needs>),
    Any(Vec<Needs>),
}

impl Needs {
    const NOTHING: Self = Self::All(Vec::new());

    pub fn of_pattern(pattern: &str) -> Self {
        let parsed = regex_syntax::ParserBuilder::new().utf8(false).build().parse(pattern);
        parsed.map_or(Self::NOTHING, |hir| Self::of(&hir))
    }

    fn of(hir: &Hir) -> Self {
        match hir.kind() {
            HirKind::Literal(_) => Self::of_sequence(std::slice::from_ref(hir)),
            HirKind::Concat(parts) => Self::of_sequence(parts),
            HirKind::Alternation(choices) => Self::Any(choices.iter().map(Self::of).collect()),
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Repetition(repeated) if repeated.min > 0 => Self::of(&repeated.sub),
            _ => Self::NOTHING,
        }
    }

    fn of_sequence(parts: &[Hir]) -> Self {
        let (mut needs, mut run) = (Vec::new(), Vec::new());
        for part in parts {
            if let HirKind::Literal(literal) = part.kind() {
                run.extend_from_slice(&literal.0);
            } else if let Some(letter) = either_case(part) {
                run.push(letter);
            } else {
                needs.extend(hashes(&std::mem::take(&mut run)).map(Self::Trigram));
                needs.push(Self::of(part));
            }
        }
        needs.extend(hashes(&run).map(Self::Trigram));
        Self::All(needs)
    }
}

/// The letter of a class such as `[Aa]`, which is what `(?i)a` becomes.
fn either_case(hir: &Hir) -> Option<u8> {
    let HirKind::Class(Class::Unicode(class)) = hir.kind() else { return None };
    let [upper, lower] = class.ranges() else { return None };
    let same = upper.len() == 1 && lower.len() == 1 && upper.start().eq_ignore_ascii_case(&lower.start());
    same.then_some(lower.start() as u8)
}

fn hashes(text: &[u8]) -> impl Iterator<Item = u32> {
    // Setting bit 5 folds case. It also merges some punctuation, which costs only a little precision.
    let hash = |bytes| (u32::from_le_bytes(bytes) & 0xff_ffff | 0x20_2020).wrapping_mul(0x9e37_79b1) >> 12;
    // Four bytes are one load, and three are two.
    text.array_windows().copied().chain(text.last_chunk().map(|&[a, b, c]| [a, b, c, 0])).map(hash)
}
