//! Refuses YAML that would cost far more to read than its size suggests.
//!
//! It only measures a document. `definitions` parses it afterwards.

use std::cell::Cell;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

const MIB: usize = 1024 * 1024;
const MAX_FILE_MIB: usize = 4;
/// The most brackets that may be open at once. The parser revisits each of them for every word.
const MAX_DEPTH: usize = 1000;
/// The limit on a document's size once its aliases are expanded.
const MAX_EXPANDED_MIB: usize = 16;
/// Roughly what a value costs beside its text.
const VALUE_SIZE: usize = 64;

/// Checks `text` against the limits above. The error says which it broke, or that it is not YAML.
pub(crate) fn check_size(text: &str) -> Result<(), String> {
    if text.len() > MAX_FILE_MIB * MIB {
        return Err(format!("it is over {MAX_FILE_MIB} MiB; split it into several files"));
    }
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(format!("over {MAX_DEPTH} brackets are open at once; close them"));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let yaml = serde_norway::Deserializer::from_str(text);
    let total_bytes = Cell::new(0);
    Measure { total_bytes: &total_bytes }.deserialize(yaml).map_err(|error| error.to_string())
}

/// Walks a document, aliases included, and keeps only its size.
#[derive(Clone, Copy)]
struct Measure<'a> {
    total_bytes: &'a Cell<usize>,
}

impl Measure<'_> {
    fn count<E: Error>(self, bytes: usize) -> Result<(), E> {
        self.total_bytes.set(self.total_bytes.get() + bytes);
        if self.total_bytes.get() > MAX_EXPANDED_MIB * MIB {
            return Err(E::custom(format!(
                "aliases grow it beyond {MAX_EXPANDED_MIB} MiB; repeat less"
            )));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        self.count(VALUE_SIZE)?;
        yaml.deserialize_any(self)
    }
}

/// Defines visitor methods for values that hold no text, and so add nothing to the size.
macro_rules! ignore {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self, $(_: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value with no tag")
    }

    ignore!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    ignore!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.count(text.len())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while map.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}
