//! Parses one CSV file from nvprof or Nsight Compute.
//!
//! A wide table has a row for each launch, and a long table has a row for each launch and metric.
//! Both are flattened into entries, from which the card's name and the measurements are taken.

use std::collections::BTreeSet;
use std::io::Read;

use super::metric::Metric;
use crate::error::{Error, Result};
use crate::number::{self, Notation};
use crate::sheet::{self, DELIMITERS, Record};

const DEVICE_METRIC: &str = "device__attribute_display_name";

pub(super) struct Profile {
    /// Nsight Compute names the card only when asked to.
    pub(super) device: Option<String>,
    /// The measurements of each kernel, in the order of their launches.
    pub(super) kernels: Vec<Vec<(Metric, f64)>>,
}

/// A value as the file has it.
struct Entry<'a> {
    line: u64,
    /// The index of the launch.
    kernel: usize,
    name: &'a str,
    unit: &'a str,
    value: &'a str,
}

/// A table's values, whichever layout it had.
struct Flattened<'a> {
    kernel_count: usize,
    entries: Vec<Entry<'a>>,
}

pub(super) fn parse(reader: impl Read) -> Result<Profile> {
    // The program's own output, in whatever encoding, comes before the table.
    let bytes = sheet::read_bounded(reader)?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    let Some((start, header)) = sheet::lines(text).find(|(_, line)| is_header(line)) else {
        return Err(Error::Unusable(
            "no table of kernels; this needs the UTF-8 output of `nvprof --csv --print-gpu-trace` or `ncu --csv`".into(),
        ));
    };
    let delimiter = sheet::delimiter(header);
    let mut records = sheet::records(text, start, delimiter)?;
    records.retain(|record| !record.cell(0).starts_with("==") && !record.cell(0).starts_with('#'));
    let Some((header, rows)) = records.split_first() else { return Err(no_kernels()) };
    let table = Table { header, rows };
    if table.column(&["invocations", "calls"]).is_some() {
        return Err(Error::syntax(
            header.line,
            "this is a summary over launches, which cannot be paired with kernels; \
             profile again with `nvprof --print-gpu-trace`",
        ));
    }
    let Flattened { kernel_count, entries } = match table.column(&["metric name"]) {
        Some(name_column) => table.flatten_long(name_column)?,
        None => table.flatten_wide()?,
    };
    if kernel_count == 0 {
        return Err(no_kernels());
    }
    let device = device_name(&entries)?;
    let kernels = measurements(kernel_count, &entries, delimiter)?;
    Ok(Profile { device, kernels })
}

fn no_kernels() -> Error {
    Error::Unusable(
        "the profile has no kernel; profile the program again, or remove the file".into(),
    )
}

fn is_header(line: &str) -> bool {
    let has = |names: &[&str]| {
        let mut cells = line.split(DELIMITERS).map(|cell| cell.trim().trim_matches('"').trim());
        cells.any(|cell| is_one_of(cell, names))
    };
    has(&["name", "kernel", "kernel name"]) && has(&["device", "id", "duration", "calls"])
}

fn is_one_of(cell: &str, names: &[&str]) -> bool {
    names.iter().any(|name| cell.eq_ignore_ascii_case(name))
}

/// Whether the row is a copy or a fill of memory, such as `[CUDA memcpy HtoD]`, not a kernel.
fn is_memory_operation(name: &str) -> bool {
    name.starts_with('[') || name.contains("[CUDA ")
}

fn is_device(name: &str) -> bool {
    name.eq_ignore_ascii_case("device") || name == DEVICE_METRIC
}

struct Table<'a> {
    header: &'a Record,
    rows: &'a [Record],
}

impl<'a> Table<'a> {
    /// The index of the first column that has one of `names`.
    fn column(&self, names: &[&str]) -> Option<usize> {
        self.header.cells().position(|cell| is_one_of(cell, names))
    }

    fn required_column(&self, names: &[&str]) -> Result<usize> {
        self.column(names).ok_or_else(|| {
            let problem =
                format!("the header lacks the column `{}`; use the profiler's own CSV", names[0]);
            Error::syntax(self.header.line, problem)
        })
    }

    /// Reads a table with a row for each launch, which may start with a row of units.
    fn flatten_wide(&self) -> Result<Flattened<'a>> {
        let name_column = self.required_column(&["Name", "Kernel", "Kernel Name"])?;
        let grid_column = self.column(&["Grid X"]);
        let (units, rows) = match self.rows {
            [first, rest @ ..] if first.cell(name_column).is_empty() => (Some(first), rest),
            rows => (None, rows),
        };
        let wanted_columns: Vec<_> = self
            .header
            .cells()
            .enumerate()
            .filter(|(_, heading)| is_device(heading) || Metric::named(heading).is_some())
            .collect();

        let mut kernel_count = 0;
        let mut entries = Vec::new();
        for row in rows {
            row.check_width(self.header.width())?;
            let kernel_name = row.cell(name_column);
            if kernel_name.is_empty() {
                return Err(Error::syntax(
                    row.line,
                    "this row names no kernel; repair or remove it",
                ));
            }
            if is_memory_operation(kernel_name) {
                continue;
            }
            if grid_column.is_some_and(|column| row.cell(column).is_empty()) {
                let problem = "this row has no grid as a kernel does, and is not named as a copy is; \
                               repair or remove it";
                return Err(Error::syntax(row.line, problem));
            }
            for &(column, name) in &wanted_columns {
                let unit = units.map_or("", |units| units.cell(column));
                let value = row.cell(column);
                entries.push(Entry { line: row.line, kernel: kernel_count, name, unit, value });
            }
            kernel_count += 1;
        }
        Ok(Flattened { kernel_count, entries })
    }

    /// Reads a table with a row for each launch and metric.
    fn flatten_long(&self, name_column: usize) -> Result<Flattened<'a>> {
        let id_column = self.required_column(&["ID"])?;
        let unit_column = self.required_column(&["Metric Unit"])?;
        let value_column = self.required_column(&["Metric Value"])?;

        let mut row_ids = Vec::new();
        for row in self.rows {
            // A row may end after its value, since only Nsight Compute's rules fill the later columns.
            if row.cells().count() <= value_column || row.width() > self.header.width() {
                row.check_width(self.header.width())?;
            }
            let cell = row.cell(id_column);
            let Some(id) = number::finite(cell) else {
                let problem =
                    format!("`{cell:.60}` is not a launch's ID; repair or remove the row");
                return Err(Error::syntax(row.line, problem));
            };
            row_ids.push(id as u64);
        }

        // A spreadsheet may have sorted the rows, so the IDs give the order.
        let mut sorted_ids = row_ids.clone();
        sorted_ids.sort_unstable();
        sorted_ids.dedup();

        let mut entries = Vec::new();
        for (row, id) in self.rows.iter().zip(row_ids) {
            entries.push(Entry {
                line: row.line,
                kernel: sorted_ids.partition_point(|&other| other < id),
                name: row.cell(name_column),
                unit: row.cell(unit_column),
                value: row.cell(value_column),
            });
        }
        Ok(Flattened { kernel_count: sorted_ids.len(), entries })
    }
}

/// The card that the entries name, if any. It fails if they name several.
fn device_name(entries: &[Entry]) -> Result<Option<String>> {
    let mut names = BTreeSet::new();
    for entry in entries.iter().filter(|entry| is_device(entry.name)) {
        // nvprof appends the device's index, as in `TITAN V (0)`.
        let name = entry.value.rsplit_once(" (").map_or(entry.value, |(name, _)| name);
        // Nsight Compute's column holds nothing but the index.
        if name.contains(char::is_alphabetic) {
            names.insert(name);
        }
    }
    if names.len() > 1 {
        let names = Vec::from_iter(names).join(" and ");
        return Err(Error::Unusable(format!(
            "it mixes the cards {names}; profile on one at a time"
        )));
    }
    Ok(names.first().map(|name| name.to_string()))
}

/// The values of the known metrics, for each kernel.
fn measurements(
    kernel_count: usize,
    entries: &[Entry],
    delimiter: u8,
) -> Result<Vec<Vec<(Metric, f64)>>> {
    let values = entries.iter().map(|entry| (entry.line, entry.value.trim_end_matches('%')));
    let notation = Notation::detect(values, delimiter)?;
    let mut kernels = vec![Vec::new(); kernel_count];
    for entry in entries {
        let Some(metric) = Metric::named(entry.name) else { continue };
        if let Some(value) = scaled_value(entry, metric, notation)? {
            kernels[entry.kernel].push((metric, value));
        }
    }
    if kernels.iter().all(Vec::is_empty) {
        return Err(Error::Unusable(
            "it has no duration, cycle count or other metric that can be correlated".into(),
        ));
    }
    Ok(kernels)
}

/// The entry's value in the metric's own unit, or `None` if it is missing or not finite.
fn scaled_value(entry: &Entry, metric: Metric, notation: Notation) -> Result<Option<f64>> {
    let Entry { line, name, .. } = *entry;
    let (cell, unit) = match entry.value.strip_suffix('%') {
        Some(cell) => (cell, "%"),
        None => (entry.value, entry.unit),
    };
    let Some(text) = notation.read(line, cell)? else { return Ok(None) };
    let Some(value) = number::finite(&text) else { return Ok(None) };

    let Some(scale) = metric.scale(unit) else {
        let found =
            if unit.is_empty() { "no unit".into() } else { format!("the unknown unit `{unit}`") };
        let problem = format!("{name} has {found}; keep the units that the profiler wrote");
        return Err(Error::syntax(line, problem));
    };
    if value < 0.0 {
        let problem = format!("{name} is {value}, but cannot be negative; profile again");
        return Err(Error::syntax(line, problem));
    }
    Ok(Some(value * scale))
}
