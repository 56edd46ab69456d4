//! A stage's log: whole lines, with secrets hidden.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use gantry_results::without_escapes;
use memchr::{memchr, memmem, memrchr};

use crate::Pipeline;

/// Output with no line break is broken after this much, to bound memory.
const LONGEST_LINE: usize = 1 << 20;

/// The values that must appear nowhere.
#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets {
    pub(crate) names: Vec<String>,
    values: Vec<String>,
}

impl Secrets {
    /// Those that the pipeline declares, and any variable whose name and length suggest one.
    pub(crate) fn of(pipeline: &Pipeline) -> Self {
        const ENDINGS: [&str; 8] = [
            "TOKEN",
            "PASSWORD",
            "PASSWD",
            "SECRET",
            "API_KEY",
            "ACCESS_KEY",
            "PRIVATE_KEY",
            "_JWT",
        ];
        let declared: Vec<_> =
            pipeline.stages().flat_map(|stage| pipeline.secrets(stage)).collect();
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let looks_secret = value.len() >= 8 && ENDINGS.iter().any(|end| name.ends_with(end));
            if looks_secret || declared.contains(&&*name) {
                secrets.names.push(name.into_owned());
                let lines = value.lines().map(str::trim);
                // The lone braces of a JSON key tell nothing, and stand in all sorts of output.
                let is_whole = value.trim().lines().count() == 1;
                let tells = |line: &&str| {
                    is_whole && !line.is_empty() || line.contains(char::is_alphanumeric)
                };
                secrets.values.extend(lines.filter(tells).map(str::to_owned));
            }
        }
        // One secret may hold another.
        secrets.values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        secrets
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        let hide_one = |text: String, value: &String| {
            // A command's display has quoted it.
            text.replace(value, "***").replace(&value.replace('\'', r"'\''"), "***")
        };
        let hidden = self.values.iter().fold(text.to_owned(), hide_one);
        // A colour escape may split a secret, which is whole again wherever escapes are removed.
        let plain = without_escapes(&hidden);
        if self.values.iter().any(|value| plain.contains(value)) {
            return self.values.iter().fold(plain.into_owned(), hide_one);
        }
        hidden
    }

    fn hide_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let holds_secret = |bytes: &[u8]| {
            self.values.iter().any(|value| memmem::find(bytes, value.as_bytes()).is_some())
        };
        let has_escape = !self.values.is_empty() && memchr(0x1b, bytes).is_some();
        if holds_secret(bytes)
            || has_escape
                && holds_secret(without_escapes(&String::from_utf8_lossy(bytes)).as_bytes())
        {
            Cow::Owned(self.hide(&String::from_utf8_lossy(bytes)).into_bytes())
        } else {
            Cow::Borrowed(bytes)
        }
    }
}

pub(crate) struct Log {
    pub(crate) path: PathBuf,
    file: File,
    unfinished_line: Vec<u8>,
    pub(crate) length: u64,
    /// The first write that failed.
    pub(crate) error: Option<io::Error>,
}

impl Log {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let file = File::create(path)?;
        Ok(Self {
            path: path.to_owned(),
            file,
            unfinished_line: Vec::new(),
            length: 0,
            error: None,
        })
    }

    /// Writes the lines that `bytes` completes, all in one call, and shows them to `listener`.
    pub(crate) fn write(&mut self, bytes: &[u8], secrets: &Secrets, listener: impl FnOnce(&[u8])) {
        let (whole, rest) = bytes.split_at(memrchr(b'\n', bytes).map_or(0, |last| last + 1));
        if whole.is_empty() {
            self.unfinished_line.extend_from_slice(rest);
            if self.unfinished_line.len() > LONGEST_LINE {
                self.end_line(secrets, listener);
            }
            return;
        }
        self.unfinished_line.extend_from_slice(whole);
        let lines = secrets.hide_bytes(&self.unfinished_line);
        match self.file.write_all(&lines) {
            Ok(()) => self.length += lines.len() as u64,
            Err(error) => _ = self.error.get_or_insert(error),
        }
        listener(&lines);
        self.unfinished_line.clear();
        self.unfinished_line.extend_from_slice(rest);
    }

    pub(crate) fn end_line(&mut self, secrets: &Secrets, listener: impl FnOnce(&[u8])) {
        if !self.unfinished_line.is_empty() {
            self.write(b"\n", secrets, listener);
        }
    }

    /// What was written from `offset` on.
    pub(crate) fn since(&self, offset: u64) -> io::Result<impl BufRead + use<>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(BufReader::new(file))
    }
}
