//! A stage's log file. It is written in whole lines, with secrets hidden.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memchr::memrchr;

use super::Secrets;

/// Output with no line break is broken after this much, to bound memory.
const LONGEST_LINE: usize = 1 << 20;
/// How much of a step's last output is searched for signs of a sick machine.
const END_OF_STEP: u64 = 256 << 10;

type Listener = Box<dyn Fn(&[u8]) + Send>;

pub(crate) struct Log {
    path: PathBuf,
    file: File,
    secrets: Secrets,
    /// Hears the lines as they are written.
    listener: Listener,
    unfinished_line: Vec<u8>,
    length: u64,
    /// Where the latest step's output starts.
    step_start: u64,
    /// The first write that failed.
    error: Option<io::Error>,
}

impl Log {
    pub(crate) fn create(path: &Path, secrets: Secrets, listener: Listener) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        Ok(Self {
            path: path.to_owned(),
            file: File::create(path)?,
            secrets,
            listener,
            unfinished_line: Vec::new(),
            length: 0,
            step_start: 0,
            error: None,
        })
    }

    /// Takes a piece of output, and writes the lines that it completes, all in one call.
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let Some(last_break) = memrchr(b'\n', bytes) else {
            self.unfinished_line.extend_from_slice(bytes);
            if self.unfinished_line.len() > LONGEST_LINE {
                self.end_line();
            }
            return;
        };
        let (whole, rest) = bytes.split_at(last_break + 1);
        self.unfinished_line.extend_from_slice(whole);
        let lines = self.secrets.hide_bytes(&self.unfinished_line);
        match self.file.write_all(&lines) {
            Ok(()) => self.length += lines.len() as u64,
            Err(error) if self.error.is_none() => self.error = Some(error),
            Err(_) => {}
        }
        (self.listener)(&lines);
        self.unfinished_line.clear();
        self.unfinished_line.extend_from_slice(rest);
    }

    /// Ends the line that a command left open, if it did.
    pub(crate) fn end_line(&mut self) {
        if !self.unfinished_line.is_empty() {
            self.write(b"\n");
        }
    }

    /// Writes a line of Gantry's own.
    pub(crate) fn say(&mut self, line: &str) {
        self.end_line();
        self.write(format!("{line}\n").as_bytes());
    }

    /// Writes a step's command, and notes that its output starts here.
    pub(crate) fn start_step(&mut self, command: &str) {
        self.say(&format!("$ {command}"));
        self.step_start = self.length;
    }

    /// Says why the log is not whole, if it is not.
    pub(crate) fn problem(&self) -> Option<String> {
        let error = self.error.as_ref()?;
        Some(format!("cannot write {}: {error}", self.path.display()))
    }

    /// Reads all that the latest step printed.
    pub(super) fn whole_step(&self) -> io::Result<impl BufRead + use<>> {
        self.read_from(self.step_start)
    }

    /// Reads the last part of what the latest step printed.
    pub(super) fn end_of_step(&self) -> io::Result<String> {
        let start = self.step_start.max(self.length.saturating_sub(END_OF_STEP));
        let mut bytes = Vec::new();
        self.read_from(start)?.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn read_from(&self, offset: u64) -> io::Result<BufReader<File>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(BufReader::new(file))
    }
}
