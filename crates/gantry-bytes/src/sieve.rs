//! Searches a line for the words of several lists at once, and says which lists matched.
//!
//! Nearly every line of a long output has none, and a search for each word in turn would be
//! slow. The sieve looks at four bytes at a time. A word of seven bytes or more covers one such
//! piece wherever it starts, so one look-up for each piece is enough to find it.

/// How many lists there are: one for each framework, and one for findings.
pub const LISTS: usize = 6;
const PIECE: usize = 4;
const HASH_BITS: u32 = 14;

/// A word, one of whose first four pieces has a given hash.
#[derive(Debug)]
struct Candidate {
    word: &'static [u8],
    /// Where that piece starts in the word.
    offset: usize,
    /// The index of the word's list.
    list: usize,
}

/// The words of all the lists, arranged for searching.
#[derive(Debug)]
pub struct Sieve {
    /// For each hash, its index in `candidates`. Index 0 is an empty list.
    slots: Box<[u16; 1 << HASH_BITS]>,
    candidates: Vec<Vec<Candidate>>,
}

impl Sieve {
    /// Panics if a word is shorter than seven bytes.
    pub fn new(lists: [&[&'static str]; LISTS]) -> Self {
        let mut sieve = Self { slots: Box::new([0; 1 << HASH_BITS]), candidates: vec![Vec::new()] };
        for (list, words) in lists.into_iter().enumerate() {
            for word in words {
                sieve.add(word.as_bytes(), list);
            }
        }
        sieve
    }

    fn add(&mut self, word: &'static [u8], list: usize) {
        for offset in 0..PIECE {
            let slot = &mut self.slots[hash(&word[offset..offset + PIECE])];
            if *slot == 0 {
                *slot = self.candidates.len() as u16;
                self.candidates.push(Vec::new());
            }
            self.candidates[usize::from(*slot)].push(Candidate { word, offset, list });
        }
    }

    /// Returns how many bytes at the start of `bytes` are whole lines with none of the words.
    pub fn plain_lines(&self, bytes: &[u8]) -> usize {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            if self.sift(&bytes[start..end]) != [false; LISTS] {
                break;
            }
            start = end + 1;
        }
        start
    }

    /// For each list, whether `line` has one of its words.
    pub fn sift(&self, line: &[u8]) -> [bool; LISTS] {
        let mut found = [false; LISTS];
        for (index, piece) in line.chunks_exact(PIECE).enumerate() {
            let slot = self.slots[hash(piece)];
            if slot == 0 {
                continue;
            }
            for candidate in &self.candidates[usize::from(slot)] {
                if !found[candidate.list]
                    && let Some(start) = (index * PIECE).checked_sub(candidate.offset)
                {
                    found[candidate.list] = line[start..].starts_with(candidate.word);
                }
            }
        }
        found
    }
}

fn hash(piece: &[u8]) -> usize {
    let number = u32::from_le_bytes([piece[0], piece[1], piece[2], piece[3]]);
    (number.wrapping_mul(0x9e37_79b1) >> (u32::BITS - HASH_BITS)) as usize
}
