//! Extracts the statistics from one log, in a single streaming pass.
//!
//! Logs run to gigabytes and few of their lines matter, so a hash of each line's first bytes rules
//! most lines out. Keep the loop in [`Scanner::scan`] cheap.

use std::io::Read;

use super::stream::{contains, each_chunk, lines_with};
use super::{CYCLE_LIMIT, EXIT_MARKER};
use crate::catalog::Statistic;
use crate::error::Result;
use crate::{number, sheet};

const KERNEL_NAME: &str = "kernel_name";

/// One value for each statistic.
pub(super) type Readings = Vec<Option<String>>;

/// One launch of a kernel.
#[derive(Debug)]
pub(super) struct Launch {
    pub(super) name: String,
    /// For a running total, this holds only the launch's own share.
    pub(super) readings: Readings,
}

/// What one log held.
#[derive(Debug, Default)]
pub(super) struct Scan {
    pub(super) gpgpu_sim_build: Option<String>,
    pub(super) accel_sim_build: Option<String>,
    /// Each statistic as last printed.
    pub(super) last: Readings,
    pub(super) launches: Vec<Launch>,
    /// Whether the simulator reached its exit.
    pub(super) exited: bool,
}

pub(super) struct Scanner<'a> {
    statistics: &'a [Statistic],
    /// Indexed by the hash of a line's first bytes. It is false if no wanted line starts that way.
    wanted: [bool; 1 << Scanner::HASH_BITS],
    /// Selects the bytes that are hashed: up to four, but no more than the shortest key has.
    mask: u32,
}

impl<'a> Scanner<'a> {
    const HASH_BITS: u32 = 12;

    pub(super) fn new(statistics: &'a [Statistic]) -> Self {
        let mut keys: Vec<_> = statistics.iter().map(|statistic| statistic.key.as_str()).collect();
        keys.extend([KERNEL_NAME, CYCLE_LIMIT]);
        let hashed_bytes = keys.iter().map(|key| key.len()).min().unwrap_or(0).clamp(1, 4);
        let mask = u32::MAX >> (8 * (4 - hashed_bytes));

        let mut scanner = Self { statistics, wanted: [false; 1 << Scanner::HASH_BITS], mask };
        for key in keys {
            let padded = format!("{key}    ");
            let prefix = padded.as_bytes().first_chunk().copied().unwrap_or_default();
            scanner.wanted[scanner.hash(prefix)] = true;
        }
        scanner
    }

    /// A multiplicative hash of a line's first bytes.
    fn hash(&self, prefix: [u8; 4]) -> usize {
        let bytes = u32::from_le_bytes(prefix) & self.mask;
        (bytes.wrapping_mul(0x9e37_79b1) >> (32 - Self::HASH_BITS)) as usize
    }

    pub(super) fn scan(&self, log: &mut dyn Read) -> Result<Scan> {
        let mut scan = Scan { last: vec![None; self.statistics.len()], ..Scan::default() };
        each_chunk(log, &mut |chunk| {
            // The exit marker and the banners may follow the program's output on the same line.
            scan.exited |= contains(chunk, EXIT_MARKER);
            if scan.launches.is_empty() {
                for (line, _) in lines_with(chunk, "[build ") {
                    scan.read_banner(line);
                }
            }
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', chunk) {
                let line = chunk[start..end].trim_ascii_start();
                start = end + 1;
                if line.first_chunk().is_some_and(|&prefix| self.wanted[self.hash(prefix)]) {
                    self.read_line(line, &mut scan);
                }
            }
            sheet::check_cells(scan.launches.len() * self.statistics.len())
        })?;
        Ok(scan)
    }

    fn read_line(&self, line: &[u8], scan: &mut Scan) {
        let Some(equals) = memchr::memchr(b'=', line) else {
            // The kernel that the limit cut short would pass for a fast one.
            if let Some(launch) = scan.launches.last_mut()
                && line.starts_with(CYCLE_LIMIT.as_bytes())
            {
                launch.readings.fill(None);
            }
            return;
        };
        let key = line[..equals].trim_ascii_end();
        let value = &line[equals + 1..];
        if key == KERNEL_NAME.as_bytes() {
            let name = String::from_utf8_lossy(value).trim().to_owned();
            scan.launches.push(Launch { name, readings: vec![None; self.statistics.len()] });
            return;
        }
        for (index, statistic) in self.statistics.iter().enumerate() {
            if statistic.key.as_bytes() == key
                && let Some(text) = find_number(value, statistic.unit)
            {
                scan.record(index, text, statistic.cumulative);
            }
        }
    }
}

/// The number before `unit`, or where no unit is known, the first word.
fn find_number<'a>(value: &'a [u8], unit: &str) -> Option<&'a str> {
    let value = std::str::from_utf8(value).ok()?.trim();
    let number = match unit {
        "" => value.split([' ', ',', '%']).next()?,
        unit => value.strip_suffix(unit)?.rsplit('(').next()?.trim(),
    };
    number.parse::<f64>().is_ok().then_some(number)
}

impl Scan {
    /// Whether the log gave a value for any statistic.
    pub(super) fn has_statistics(&self) -> bool {
        self.last.iter().any(Option::is_some)
    }

    /// Takes the build from a line such as `Accel-Sim [build ID]`. Each product's first one counts.
    fn read_banner(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let Some((product, rest)) = line.split_once("[build ") else { return };
        let Some((id, _)) = rest.split_once(']') else { return };
        let build = if product.contains("GPGPU-Sim") {
            &mut self.gpgpu_sim_build
        } else if product.contains("Accel-Sim") {
            &mut self.accel_sim_build
        } else {
            return;
        };
        if build.is_none() {
            *build = Some(id.trim().to_owned());
        }
    }

    /// Stores a statistic's value, both as its last one and for the current launch.
    fn record(&mut self, statistic: usize, text: &str, cumulative: bool) {
        let previous_total = self.last[statistic].replace(text.to_owned());
        let Some(launch) = self.launches.last_mut() else { return };
        let share = &mut launch.readings[statistic];
        *share = match number::finite(text) {
            Some(total) if cumulative => {
                Some((amount(share) + total - amount(&previous_total)).to_string())
            }
            _ => Some(text.to_owned()),
        };
    }
}

/// A counter's value; one that was never printed is zero.
pub(super) fn amount(reading: &Option<String>) -> f64 {
    reading.as_deref().and_then(number::finite).unwrap_or(0.0)
}
