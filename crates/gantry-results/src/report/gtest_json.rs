//! Reads GoogleTest's JSON report: `{"testsuites": [{"testsuite": [case, ...]}, ...]}`.
//!
//! Deriving `Deserialize` for the whole report would hold it all in memory. The visitors here
//! walk down to the cases instead, and hand over one at a time.

use std::cell::Cell;
use std::fmt;

use gantry_bytes::report::{CUT_SHORT, KEPT_OUTPUT, ParseError, Source};
use gantry_bytes::text::{cap, one_line};
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{EXPECTED, Format, ONLY_LISTED, OnCase, parse_seconds};
use crate::case::{Status, TestCase};

/// One test, as GoogleTest writes it.
#[derive(Deserialize)]
struct Case {
    name: String,
    #[serde(default)]
    classname: String,
    status: Option<String>,
    result: Option<String>,
    #[serde(default)]
    time: String,
    #[serde(default)]
    failures: Vec<Note>,
    #[serde(default)]
    skipped: Vec<Note>,
}

/// The message of a failure or of a skip.
#[derive(Deserialize)]
struct Note {
    #[serde(alias = "failure")]
    message: String,
}

impl Case {
    fn into_test_case(self) -> Result<TestCase, &'static str> {
        let first = |notes: &[Note]| notes.first().map(|note| one_line(&note.message));
        let (status, message) = match (self.status.as_deref(), self.result.as_deref()) {
            _ if !self.failures.is_empty() => (Status::Failed, first(&self.failures)),
            (Some("NOTRUN"), _) => (Status::Skipped, Some("disabled".into())),
            (Some("SKIPPED"), _) | (_, Some("SKIPPED")) => (Status::Skipped, first(&self.skipped)),
            (Some("RUN"), _) => (Status::Passed, None),
            (Some(_), _) => return Err("this test's status is neither RUN nor NOTRUN"),
            (None, _) => return Err(ONLY_LISTED),
        };
        let notes = self.failures.into_iter().chain(self.skipped);
        let output: String = notes.map(|note| note.message + "\n").collect();
        Ok(TestCase {
            duration: parse_seconds(&self.time),
            message,
            output: cap(&output, KEPT_OUTPUT).into_owned(),
            ..TestCase::new(self.classname, self.name, status)
        })
    }
}

pub(super) fn read(source: &mut Source<'_>, each: OnCase<'_>) -> Result<Format, ParseError> {
    let walk = Walk { keys: &["testsuites", "testsuite"], item_size: source.item_size, each };
    let mut json = serde_json::Deserializer::from_reader(source);
    json.deserialize_map(Object { walk }).map_err(describe)?;
    json.end().map_err(describe)?;
    Ok(Format::GtestJson)
}

/// Returns the error's message without its position, which the caller adds as it does for XML.
fn describe(error: serde_json::Error) -> String {
    if error.is_eof() {
        return CUT_SHORT.to_owned();
    }
    let position = format!(" at line {} column {}", error.line(), error.column());
    one_line(error.to_string().trim_end_matches(&position))
}

/// The state that the visitors pass down on their way to the cases.
struct Walk<'a> {
    /// The keys that are still to be followed. Each holds an array, and the last holds the cases.
    keys: &'static [&'static str],
    /// The source's count of bytes in the current item, which starts again after each case.
    item_size: &'a Cell<usize>,
    each: OnCase<'a>,
}

impl Walk<'_> {
    fn with_keys(&mut self, keys: &'static [&'static str]) -> Walk<'_> {
        Walk { keys, item_size: self.item_size, each: self.each }
    }
}

/// Visits the report or a suite, and follows the next key.
struct Object<'a> {
    walk: Walk<'a>,
}

/// Visits a list of suites, or a list of cases if no key is left.
struct Array<'a> {
    walk: Walk<'a>,
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a GoogleTest suite")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        let wanted = self.walk.keys[0];
        let deeper = &self.walk.keys[1..];
        let mut found = false;
        while let Some(key) = map.next_key::<String>()? {
            if key == wanted {
                found = true;
                map.next_value_seed(Array { walk: self.walk.with_keys(deeper) })?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        if !found {
            return Err(Error::custom(format!("no {wanted:?} here; {EXPECTED}")));
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for Array<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of GoogleTest suites or tests")
    }

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut items: S) -> Result<(), S::Error> {
        let keys = self.walk.keys;
        if keys.is_empty() {
            while let Some(case) = items.next_element::<Case>()? {
                self.walk.item_size.set(0);
                let case = case.into_test_case().map_err(Error::custom)?;
                (self.walk.each)(case);
            }
        } else {
            // Visiting a suite hands over its cases, so the loop has nothing more to do.
            while items.next_element_seed(Object { walk: self.walk.with_keys(keys) })?.is_some() {}
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Object<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> DeserializeSeed<'de> for Array<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}
