//! Reading a command's output line by line while it runs, without keeping it.

use std::sync::{Arc, Mutex, PoisonError};

use gantry_exec::{Event, Exec};

/// The rest of a longer line is dropped. Only a compiler's words about templates come near it.
const LONGEST_LINE: usize = 8 << 10;

/// Something that learns from the lines of a command's output.
pub(crate) trait ReadLines: Send + 'static {
    /// Whether a line that starts with these bytes could matter. It is asked of every line.
    fn wants(_line: &[u8]) -> bool {
        true
    }

    /// Takes one line, without its line break.
    fn read_line(&mut self, line: &str);
}

/// Calls `run` with an `Exec` whose output also goes to a new `R`, and returns both results.
pub(crate) fn watch<R: ReadLines + Default, T>(
    exec: &Exec,
    run: impl FnOnce(&Exec) -> T,
) -> (T, R) {
    let reader = Arc::new(Mutex::new(R::default()));
    let result = run(&feeding(exec, &reader));
    let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
    (result, std::mem::take(&mut reader))
}

/// Returns an `Exec` whose output also goes to `reader`.
pub(crate) fn feeding<R: ReadLines>(exec: &Exec, reader: &Arc<Mutex<R>>) -> Exec {
    let splitter = Mutex::new(Splitter::default());
    let reader = Arc::clone(reader);
    let outer = exec.clone();
    exec.on_event(move |event| {
        if let Event::Output(bytes) = event {
            let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
            splitter.lock().unwrap_or_else(PoisonError::into_inner).read(bytes, &mut *reader);
        }
        outer.emit(event);
    })
}

#[derive(Default)]
struct Splitter {
    unfinished_line: Vec<u8>,
}

impl Splitter {
    fn read<R: ReadLines>(&mut self, mut bytes: &[u8], reader: &mut R) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if !self.unfinished_line.is_empty() || R::wants(&bytes[..end]) {
                self.keep(&bytes[..end]);
                reader.read_line(&String::from_utf8_lossy(&self.unfinished_line));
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
