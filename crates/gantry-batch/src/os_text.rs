//! Serializes paths and arguments as JSON strings, or as lists of bytes if they are not UTF-8.
//!
//! Use it with `#[serde(with = "crate::os_text")]`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Deserialize)]
#[serde(untagged)]
enum Text {
    Utf8(String),
    Bytes(Vec<u8>),
}

pub(crate) fn serialize<S: Serializer>(
    text: &impl AsRef<OsStr>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let text = text.as_ref();
    match text.to_str() {
        Some(utf8) => utf8.serialize(serializer),
        None => text.as_encoded_bytes().serialize(serializer),
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: From<OsString>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let text = match Text::deserialize(deserializer)? {
        Text::Utf8(utf8) => OsString::from(utf8),
        Text::Bytes(bytes) => OsString::from_vec(bytes),
    };
    Ok(T::from(text))
}
