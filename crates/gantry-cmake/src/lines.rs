//! Reading a command's output line by line while it runs, without keeping it.

use std::sync::{Arc, Mutex, PoisonError};

use gantry_exec::{Event, Exec};

/// CMake's and CTest's own lines are short, so the rest of a longer one is dropped.
const LONGEST_LINE: usize = 1024;

/// Something that learns from the lines of a command's output.
pub(crate) trait ReadLines: Default + Send + 'static {
    /// Whether a line that starts with these bytes could matter. It is asked of every line.
    fn wants(_line: &[u8]) -> bool {
        true
    }

    /// Takes one line, without its line break.
    fn read_line(&mut self, line: &str);
}

/// Calls `run` with an `Exec` whose output also goes to a new `R`, and returns both results.
pub(crate) fn watch<R: ReadLines, T>(exec: &Exec, run: impl FnOnce(&Exec) -> T) -> (T, R) {
    let splitter = Arc::new(Mutex::new(Splitter::<R>::default()));
    let listening = Arc::clone(&splitter);
    let outer = exec.clone();
    let watched = exec.on_event(move |event| {
        if let Event::Output(bytes) = event {
            listening.lock().unwrap_or_else(PoisonError::into_inner).read(bytes);
        }
        outer.emit(event);
    });
    let result = run(&watched);
    let mut splitter = splitter.lock().unwrap_or_else(PoisonError::into_inner);
    (result, std::mem::take(&mut splitter.reader))
}

#[derive(Default)]
struct Splitter<R> {
    unfinished_line: Vec<u8>,
    reader: R,
}

impl<R: ReadLines> Splitter<R> {
    fn read(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if !self.unfinished_line.is_empty() || R::wants(&bytes[..end]) {
                self.keep(&bytes[..end]);
                self.reader.read_line(&String::from_utf8_lossy(&self.unfinished_line));
                self.unfinished_line.clear();
            }
            bytes = &bytes[end + 1..];
        }
        self.keep(bytes);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = LONGEST_LINE - self.unfinished_line.len();
        self.unfinished_line.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }
}
