//! Remembers what programs printed for `--version`, for as long as their files stay the same.
//!
//! That is sound only for a program whose version is compiled into it. A script, a shim or a driver
//! such as hipcc reports the version of something else, so it is run every time.

use std::env::consts::{ARCH, OS};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::kind::Kind;
use crate::tool::Tool;

/// The file that remembers one program's answer. It holds the stamp, the output and a final NUL.
pub(crate) struct AnswerFile {
    file: PathBuf,
    /// Identifies the program's file. It is taken before the program runs, so that one replaced
    /// meanwhile is asked again.
    stamp: String,
}

impl AnswerFile {
    pub(crate) fn of(program: &Path, folder: &Path) -> Option<Self> {
        let metadata = program.metadata().ok()?;
        // Package managers fix modification times, but cannot set the time of a change.
        let times =
            (metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec());
        let stamp = format!("{:?}\n", (program, metadata.ino(), metadata.len(), times));
        // Unlike machines may share the folder, and a program that answered one cannot run on another.
        let name = BuildHasherDefault::<DefaultHasher>::new().hash_one((program, ARCH, OS));
        Some(Self { file: folder.join(format!("{name:016x}")), stamp })
    }

    /// The remembered output, unless there is none or the program has changed.
    pub(crate) fn load(&self) -> Option<String> {
        let text = fs::read_to_string(&self.file).ok()?;
        Some(text.strip_prefix(&self.stamp)?.strip_suffix('\0')?.to_owned())
    }

    /// Remembers `output`, if that is sound for this tool. A failure only costs time.
    pub(crate) fn save(&self, tool: &Tool, output: &str) {
        if !has_version_compiled_in(tool) {
            return;
        }
        let draft = self.file.with_extension(format!("{:08x}", fastrand::u32(..)));
        if self.write_through(&draft, output).is_err() {
            let _ = fs::remove_file(draft);
        }
    }

    /// Writes `draft` and renames it, so that no reader sees half a file.
    fn write_through(&self, draft: &Path, output: &str) -> io::Result<()> {
        if let Some(folder) = self.file.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(draft, format!("{}{output}\0", self.stamp))?;
        fs::rename(draft, &self.file)
    }
}

/// Whether the tool is a binary with the version that it printed compiled in.
fn has_version_compiled_in(tool: &Tool) -> bool {
    if !matches!(
        tool.kind,
        Kind::Gcc | Kind::Gfortran | Kind::CMake | Kind::Ninja | Kind::Make | Kind::Ccache
    ) {
        return false;
    }
    let mut numbers = tool.banner.split(|c: char| !c.is_ascii_digit() && c != '.');
    let Some(version) = numbers.find(|number| number.trim_matches('.').contains('.')) else {
        return false;
    };
    is_binary_with(&tool.path, version).unwrap_or(false)
}

/// Reads a block at a time, since CMake is large and each of a run's stages may be asking at once.
fn is_binary_with(program: &Path, text: &str) -> io::Result<bool> {
    const BLOCK: u64 = 256 << 10;
    let file = fs::File::open(program)?;
    let mut window = Vec::new();
    (&file).take(BLOCK).read_to_end(&mut window)?;
    if !window.starts_with(b"\x7fELF") {
        return Ok(false);
    }
    while memchr::memmem::find(&window, text.as_bytes()).is_none() {
        window.drain(..window.len().saturating_sub(text.len()));
        if (&file).take(BLOCK).read_to_end(&mut window)? == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
