//! Has libFuzzer search for an input that breaks the parser which the variable `PARSER` names.

#![no_main]

mod parsers;

use std::sync::LazyLock;

static CHECK: LazyLock<parsers::Check> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    let found = parsers::ALL.iter().find(|(name, _)| *name == wanted);
    found.expect("PARSER must name a folder in `seeds`").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    CHECK(input);
});
