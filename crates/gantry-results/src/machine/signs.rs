//! Lists the messages that show each fault, and tells a real report from a mere mention.
//!
//! Whatever a bug or a device mask can cause as well is left out: `std::bad_alloc`, a failed
//! `cudaMalloc`, an illegal address, a failed launch, no kernel image, no visible device.

use gantry_bytes::text::around;

use super::passages::{Passage, passages};
use super::{Evidence, MachineFault};
use crate::diagnostic::Location;

/// The messages of each fault, in lower case.
const SIGNS: [(MachineFault, &[&str]); 7] = [
    (MachineFault::DiskFull, &["no space left on device", "disk quota exceeded"]),
    (
        MachineFault::OutOfMemory,
        &[
            "killed signal terminated program",
            "internal compiler error: killed",
            "unable to execute command: killed",
            "' died due to signal 9",
            "ld terminated with signal 9",
            "fortcom, terminated by kill signal",
            "fort1 terminated by signal 9",
            "fort2 terminated by signal 9",
            "due to receipt of signal 011",
            "virtual memory exhausted",
            "cc1plus: out of memory",
            "cc1: out of memory",
            "llvm error: out of memory",
            "catastrophic error: out of memory",
            "oom-kill event",
            "oom_kill event",
        ],
    ),
    (
        MachineFault::GpuLost,
        &[
            "unable to determine the device handle for gpu",
            "gpu is lost",
            "fallen off the bus",
            "driver/library version mismatch",
            "uncorrectable ecc error encountered",
            "uncorrectable nvlink error",
        ],
    ),
    (
        MachineFault::ImageUnavailable,
        &[
            "pull access denied",
            "manifest unknown",
            "toomanyrequests: ",
            "failed to resolve source metadata for",
            "daemon: failed to resolve reference",
            "initializing source docker://",
        ],
    ),
    (
        MachineFault::EngineLost,
        &[
            "cannot connect to the docker daemon",
            "failed to connect to the docker api",
            "cannot connect to podman",
            "error waiting for container: unexpected eof",
            "daemon: no such container",
        ],
    ),
    (
        MachineFault::GpuDriver,
        &[
            "driver version is insufficient",
            "cuda driver is a stub library",
            "api call is not supported in the installed cuda driver",
            "devices are busy or unavailable",
            "device(s) is/are busy or unavailable",
            "system not yet initialized",
            "system has unsupported display driver",
            "forward compatibility was attempted on non supported",
            "ptx was compiled with an unsupported toolchain",
            "ptx jit compiler library not found",
            "mps client failed to connect",
            "found no nvidia driver",
            "nvidia driver on your system is too old",
            "couldn't communicate with the nvidia driver",
            "couldn't find libnvidia-ml.so",
            "failed to initialize nvml",
            "nvml shared library not found",
            "nvml: driver not loaded",
            "nvml error: driver not loaded",
            "rock module is not loaded",
            "amdgpu not found in modules",
            "unable to open /dev/kfd",
            "failed to open /dev/kfd",
            "/dev/kfd: permission denied",
            "/dev/kfd: operation not permitted",
            "/dev/kfd: no such file",
            "driver not initialized: ze_result_error_uninitialized",
        ],
    ),
    (
        MachineFault::TooFewSlots,
        &[
            "there are not enough slots available",
            "all nodes which are allocated for this job are already filled",
            "more processors requested than permitted",
        ],
    ),
];

/// The names that GPU libraries give to their error codes, in lower case.
const ERROR_NAMES: [(MachineFault, &[&str]); 2] = [
    (
        MachineFault::GpuLost,
        &[
            "cudaerroreccuncorrectable",
            "cuda_error_ecc_uncorrectable",
            "cudaerrornvlinkuncorrectable",
            "cuda_error_nvlink_uncorrectable",
            "hiperroreccnotcorrectable",
            "nvml_error_gpu_is_lost",
            "nvml_error_lib_rm_version_mismatch",
            "nvml_error_reset_required",
            "ze_result_error_device_requires_reset",
        ],
    ),
    (
        MachineFault::GpuDriver,
        &[
            "cudaerrorinsufficientdriver",
            "cudaerrorstublibrary",
            "cuda_error_stub_library",
            "cudaerrorcallrequiresnewerdriver",
            "cuda_error_call_requires_newer_driver",
            "cudaerrordevicesunavailable",
            "cuda_error_device_unavailable",
            "cudaerrorsystemnotready",
            "cuda_error_system_not_ready",
            "cudaerrorsystemdrivermismatch",
            "cuda_error_system_driver_mismatch",
            "cudaerrorcompatnotsupportedondevice",
            "cuda_error_compat_not_supported_on_device",
            "cudaerrorunsupportedptxversion",
            "cuda_error_unsupported_ptx_version",
            "cudaerrorjitcompilernotfound",
            "cuda_error_jit_compiler_not_found",
            "cudaerrordevicenotlicensed",
            "cuda_error_device_not_licensed",
            "cudaerrormpsconnectionfailed",
            "cuda_error_mps_connection_failed",
            "hiperrorinsufficientdriver",
            "nvml_error_driver_not_loaded",
            "nvml_error_library_not_found",
            "ze_result_error_dependency_unavailable",
        ],
    ),
];

/// The libraries that come with a GPU's driver, and that no project builds for itself.
const DRIVER_LIBRARIES: [&str; 12] = [
    "libcuda",
    "libnvidia-ml",
    "libnvidia-ptxjitcompiler",
    "libnvidia-nvvm",
    "libnvcuvid",
    "libnvoptix",
    "libamdhip64",
    "libhsa-runtime64",
    "libhsakmt",
    "libdrm_amdgpu",
    "libze_loader",
    "libze_intel_gpu",
];

/// These mark a line as the code's own words, or as a report of something that did no harm.
const HARMLESS_MARKS: [&str; 12] = [
    "warning: ",
    ": note: ",
    "#error",
    "static assert",
    "static_assert",
    "expected",
    "[  death   ]",
    "test case: ",
    "is not correct!",
    " has failed [",
    "falling back",
    "skipping",
];

/// These mark another limit that has the same error number as a full disk.
const OTHER_LIMITS: [&str; 4] = ["/dev/full", "inotify", "semget", "shmget"];

/// Test frameworks put one of these before the message of an exception that nobody expected.
const EXCEPTION_MARKS: [&str; 6] = [
    "c++ exception with description ",
    "actual: it throws ",
    " threw exception: ",
    " ) threw a different exception: ",
    "unknown location(0): fatal error: in ",
    "what(): ",
];

/// How many bytes before a sign are quoted, so that cutting a long line does not lose the sign.
const LEAD_IN: usize = 200;

/// Finds the first passage that holds the words of a fault.
pub(super) fn find(lines: &[&str]) -> Option<Evidence> {
    passages(lines).iter().find_map(evidence)
}

/// Returns the fault that `passage` reports, unless it only quotes or expects the fault's words.
fn evidence(passage: &Passage<'_>) -> Option<Evidence> {
    let text = passage.text.to_ascii_lowercase();
    let is_exception = passage.is_exception || reports_exception(&text);
    let (fault, start) = message(&text)
        .or_else(|| error_name(&text))
        .or_else(|| missing_driver_library(&text, is_exception))
        .or_else(|| failed_level_zero_start(&text))?;
    if is_another_limit(&text) {
        return None;
    }
    if !is_exception && (is_quoted(&text[..start]) || is_harmless(&text)) {
        return None;
    }
    let mut from = start.saturating_sub(LEAD_IN);
    while !passage.text.is_char_boundary(from) {
        from -= 1;
    }
    let mut words = passage.text[from..].to_owned();
    if fault == MachineFault::TooFewSlots && !text.contains("slots") {
        words.push_str(" (not enough slots)");
    }
    Some(Evidence { line: passage.line, fault, words })
}

/// Gives the fault whose message `text` holds, and where that starts.
fn message(text: &str) -> Option<(MachineFault, usize)> {
    for (fault, signs) in SIGNS {
        for sign in signs {
            if let Some((before, _)) = around(text, sign) {
                return Some((fault, before.len()));
            }
        }
    }
    None
}

/// Gives the fault whose error code `text` names, and where that name starts.
fn error_name(text: &str) -> Option<(MachineFault, usize)> {
    // Every name holds this word.
    if !text.contains("error") {
        return None;
    }
    for (fault, names) in ERROR_NAMES {
        for name in names {
            let Some((before, after)) = around(text, name) else { continue };
            if !is_source_code(before, after) {
                return Some((fault, before.len()));
            }
        }
    }
    None
}

/// Whether an error's name is written as source code, rather than reported as a result.
fn is_source_code(before: &str, after: &str) -> bool {
    let is_identifier = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_part_of_a_name = before.ends_with(is_identifier) || after.starts_with(is_identifier);
    let is_compared = ["==", "!=", "case"].iter().any(|word| before.trim_end().ends_with(word))
        || ["==", "!="].iter().any(|word| after.trim_start().starts_with(word));
    let place = before.split_once(": error: ").and_then(|(head, _)| Location::parse(head));
    let is_from_a_compiler = place.is_some_and(|place| place.column.is_some());
    is_part_of_a_name || is_compared || is_from_a_compiler
}

/// Finds a fatal failure to load one of the [`DRIVER_LIBRARIES`], and where its name starts.
fn missing_driver_library(text: &str, is_exception: bool) -> Option<(MachineFault, usize)> {
    // MPI libraries and others try to open the driver, say that they could not, and carry on.
    let fatal = ["error while loading shared libraries: ", "importerror: ", "oserror: "];
    if !is_exception && !fatal.iter().any(|words| text.contains(words)) {
        return None;
    }
    let (before, _) = text.split_once(": cannot open shared object file")?;
    let file = before.rsplit([' ', '/', '"']).next()?;
    let (library, _) = file.split_once(".so")?;
    if !DRIVER_LIBRARIES.contains(&library) {
        return None;
    }
    Some((MachineFault::GpuDriver, before.len() - file.len()))
}

/// From `zeInit` this error means that no driver works. From any other call it means that the
/// program did not call `zeInit`.
fn failed_level_zero_start(text: &str) -> Option<(MachineFault, usize)> {
    if !text.contains("zeinit") {
        return None;
    }
    Some((MachineFault::GpuDriver, text.find("ze_result_error_uninitialized")?))
}

fn reports_exception(text: &str) -> bool {
    // doctest reports a message that differs from the wanted one as a different exception.
    if text.contains("_throws_with") {
        return false;
    }
    for mark in EXCEPTION_MARKS {
        if let Some((before, _)) = around(text, mark)
            && !is_quoted(before)
        {
            return true;
        }
    }
    false
}

/// Whether what follows `before` is in a string, a comment or a compiler's numbered source line.
fn is_quoted(before: &str) -> bool {
    // Docker quotes its own messages, and so do some projects' checks of GPU calls.
    let unquoted = before.split('"').next().unwrap_or_default();
    let quotes_a_report = before.contains("level=error msg=")
        || unquoted.contains("cuda error")
        || unquoted.contains("hip error");
    let is_in_string = before.matches('"').count() % 2 == 1 && !quotes_a_report;
    let is_in_comment = before.contains("// ");
    let is_in_numbered_source =
        before.split_once(" | ").is_some_and(|(number, _)| number.trim().parse::<u32>().is_ok());
    is_in_string || is_in_comment || is_in_numbered_source
}

/// Whether `text` is an assertion's value, a warning or some other harmless remark.
fn is_harmless(text: &str) -> bool {
    let text = text.replace("unexpected", "");
    let value_labels = ["which is: ", "actual: ", "value of: ", "values: "];
    value_labels.iter().any(|label| text.trim_start().starts_with(label))
        || HARMLESS_MARKS.iter().any(|mark| text.contains(mark))
}

/// Whether `text` uses the words for a full disk to report some other limit.
fn is_another_limit(text: &str) -> bool {
    // A program that runs out of GPU memory may well say "no space left on device 0".
    if let Some((_, rest)) = text.split_once("left on device ")
        && rest.starts_with(|c: char| c.is_ascii_digit())
    {
        return true;
    }
    OTHER_LIMITS.iter().any(|mark| text.contains(mark))
}
