//! Reads the whole output of each test from CTest's `LastTest` log.
//!
//! CTest's report cuts the output short, and its console mixes that of parallel tests. The log has
//! each test's in one piece. What the output means is left to `gantry_results::Inspector`.

use std::collections::{HashSet, VecDeque};
use std::io::{self, BufRead, Read};

use gantry_results::{Inspection, Inspector, Status};
use memchr::memmem;

const BLOCK: u64 = 256 << 10;
const END_OF_OUTPUT: &str = "<end of output>\n";

/// What one test printed.
#[derive(Debug, Default)]
pub(super) struct Output {
    /// CTest's number for the test, which stays the same when it repeats one.
    number: u64,
    name: String,
    /// The folder that it ran in.
    pub(super) folder: String,
    pub(super) bytes: usize,
    pub(super) inspection: Inspection,
    ctest_passed: bool,
}

/// The outputs of a run, in the order in which the tests ended, which is also the report's order.
#[derive(Debug, Default)]
pub(super) struct Outputs(VecDeque<Output>);

impl Outputs {
    pub(super) fn read(mut log: impl BufRead) -> io::Result<Self> {
        let mut reader = Reader::default();
        let mut block = Vec::new();
        loop {
            block.clear();
            log.by_ref().take(BLOCK).read_to_end(&mut block)?;
            // A block ends with a line, so that none of CTest's own is split.
            log.by_ref().take(BLOCK).read_until(b'\n', &mut block)?;
            if block.is_empty() {
                return Ok(reader.outputs);
            }
            let mut rest = &block[..];
            while !rest.is_empty() {
                rest = reader.advance(rest);
            }
        }
    }

    /// Takes the output of the report's next test.
    pub(super) fn take(&mut self, name: &str) -> Option<Output> {
        // A name that XML cannot hold is spelt differently in the report.
        let index = self.0.iter().position(|output| output.name == name).unwrap_or(0);
        self.0.remove(index)
    }

    /// Of a repeated test the last run counts, unless an earlier one had a finding or only seemed to pass.
    fn add(&mut self, mut output: Output, is_repeat: bool) {
        if is_repeat
            && let Some(index) = self.0.iter().rposition(|it| it.number == output.number)
            && let Some(earlier) = self.0.remove(index)
            && earlier.inspection.status == Some(Status::Failed)
            && (earlier.ctest_passed || earlier.inspection.has_finding)
        {
            output = earlier;
        }
        self.0.push_back(output);
    }
}

/// The part of a test's entry that the next line belongs to.
#[derive(Default, Clone, Copy, PartialEq)]
enum Part {
    #[default]
    Between,
    Heading,
    /// The rule under `Output:`.
    Rule,
    Output,
    /// The line after what looked like the output's end.
    Time,
    Ending,
}

#[derive(Default)]
struct Reader {
    part: Part,
    current: Output,
    inspector: Inspector,
    numbers_seen: HashSet<u64>,
    outputs: Outputs,
}

impl Reader {
    /// Reads a line, or a stretch of a test's output, and returns the rest of `bytes`.
    fn advance<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        if self.part != Part::Output {
            let end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |newline| newline + 1);
            self.read_line(&bytes[..end]);
            return &bytes[end..];
        }
        let Some(end) = memmem::find(bytes, END_OF_OUTPUT.as_bytes()) else {
            self.inspect(bytes);
            return &[];
        };
        self.inspect(&bytes[..end]);
        self.part = Part::Time;
        &bytes[end + END_OF_OUTPUT.len()..]
    }

    fn inspect(&mut self, bytes: &[u8]) {
        self.current.bytes += bytes.len();
        self.inspector.read(bytes);
    }

    fn read_line(&mut self, bytes: &[u8]) {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_end_matches('\n');
        match self.part {
            Part::Between => self.start_entry(line),
            Part::Heading if line == "Output:" => self.part = Part::Rule,
            Part::Heading => {
                if let Some(folder) = line.strip_prefix("Directory: ") {
                    folder.clone_into(&mut self.current.folder);
                } else if let Some(command) = line.strip_prefix("Command: ") {
                    self.inspector.set_command(command);
                }
            }
            Part::Rule | Part::Output => self.part = Part::Output,
            Part::Time if line.starts_with("Test time = ") => self.part = Part::Ending,
            // The test itself printed the words that end an output.
            Part::Time if bytes == END_OF_OUTPUT.as_bytes() => {}
            Part::Time => {
                self.inspect(bytes);
                self.part = Part::Output;
            }
            Part::Ending => self.read_ending(line),
        }
    }

    /// Reads `3/9 Testing: name`.
    fn start_entry(&mut self, line: &str) {
        if let Some((count, name)) = line.split_once(" Testing: ")
            && let Some((number, _)) = count.split_once('/')
            && let Ok(number) = number.parse()
        {
            self.current = Output { number, name: name.to_owned(), ..Output::default() };
            self.part = Part::Heading;
        }
    }

    fn read_ending(&mut self, line: &str) {
        if line == "Test Passed." {
            self.current.ctest_passed = true;
        }
        let Some((quoted_name, _)) = line.rsplit_once("\" end time: ") else { return };
        if quoted_name.strip_prefix('"') != Some(&self.current.name) {
            // The test printed the log of another run of CTest.
            self.part = Part::Output;
            return;
        }
        let mut output = std::mem::take(&mut self.current);
        output.inspection = std::mem::take(&mut self.inspector).finish();
        let is_repeat = !self.numbers_seen.insert(output.number);
        self.outputs.add(output, is_repeat);
        self.part = Part::Between;
    }
}
