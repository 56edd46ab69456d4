//! What the names of blocks, rows and columns mean.

pub(crate) const ACCEL_SIM_BUILD: &str = "Accel-Sim-build";
pub(crate) const GPGPU_SIM_BUILD: &str = "GPGPU-Sim-build";

/// The kernel label of a column that stands for a whole application.
pub(crate) const WHOLE_APP: &str = "final_kernel";

/// How many digits of a commit's hash a merge adds to a row's name.
pub(super) const HASH_LENGTH: usize = 7;

/// Whether the block holds the simulator's build, rather than numbers.
pub(super) fn is_build(block: &str) -> bool {
    [ACCEL_SIM_BUILD, GPGPU_SIM_BUILD].iter().any(|name| name.eq_ignore_ascii_case(block))
}

/// Whether a row or column only sums up the others.
///
/// The scripts write `AVG`, their merge renames it `AV--VG`, and spreadsheets add the other two.
pub(super) fn is_summary(name: &str) -> bool {
    ["AVG", "AV--VG", "Average", "Total"].iter().any(|summary| summary.eq_ignore_ascii_case(name))
}

/// A row's name without what a merge added to it: `GTX480` for `GTX480-6773374~2`.
pub(crate) fn config_without_build(row: &str) -> &str {
    let name = match row.rsplit_once('~') {
        Some((name, run)) if run.parse::<u32>().is_ok() => name,
        _ => row,
    };
    if let Some((config, builds)) = name.rsplit_once("-accel-")
        && builds.contains("-gpgpu-")
    {
        return config;
    }
    match name.rsplit_once('-') {
        Some((config, suffix)) if is_short_hash(suffix) => config,
        _ => name,
    }
}

fn is_short_hash(text: &str) -> bool {
    text.len() == HASH_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Splits `<program>/<arguments>--<kernel>` into the application and the kernel.
pub(crate) fn split_column(column: &str) -> (&str, &str) {
    // A program's name may hold `--`, but its arguments' folder cannot.
    let slash = column.find('/').unwrap_or(0);
    let Some(offset) = column[slash..].find("--") else {
        return (column, WHOLE_APP);
    };
    let dashes = slash + offset;
    (&column[..dashes], &column[dashes + 2..])
}
