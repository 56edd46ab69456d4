//! Shares GPUs out among threads, processes and users.
//!
//! A lease is one file lock for each device, so the kernel releases it when its process dies.
//! Waiting for a busy device, and hiding the other devices from a command, are left to the caller.

use std::collections::HashSet;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use crate::error::Error;
use crate::gpu::Gpu;

/// How long to wait for another process to finish choosing its devices.
const FOLDER_LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether others may use a leased device at the same time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// Nobody else holds it.
    #[default]
    Exclusive,
    /// Others who also ask to share may hold it.
    Shared,
}

/// A folder in which threads, processes and users agree on who has which GPU.
///
/// ```
/// use gantry_gpu::{Gpu, Leases, Sharing, Vendor};
///
/// let folder = tempfile::tempdir()?;
/// let leases = Leases::new(folder.path());
/// let gpus = [Gpu::new(Vendor::Nvidia, 0, "NVIDIA H200")];
///
/// let lease = leases.try_acquire(&gpus, 1, Sharing::Exclusive)?;
/// assert!(leases.try_acquire(&gpus, 1, Sharing::Exclusive)?.is_none());
/// drop(lease);
/// assert!(leases.try_acquire(&gpus, 1, Sharing::Exclusive)?.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Leases {
    dir: PathBuf,
}

/// Devices held until this is dropped or the process ends.
#[derive(Debug)]
#[must_use = "dropping a lease gives its devices back"]
pub struct Lease {
    gpus: Vec<Gpu>,
    _locks: Vec<Lock>,
}

impl Lease {
    /// The devices, in the order in which they were offered.
    pub fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }
}

impl Leases {
    /// Leases in `dir`, which is made on first use. It belongs on a local disk.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The folder that all users of this machine share. It ignores `TMPDIR`, which differs from
    /// job to job.
    pub fn default_dir() -> PathBuf {
        PathBuf::from("/tmp/gantry-gpu-leases")
    }

    /// Takes `count` of `candidates`, or takes nothing and returns `None` if too many are held.
    ///
    /// Built-in graphics are used only if the cards offered are too few, and architectures are mixed
    /// only if no single one has enough. Both depend on what is offered and not on what is free,
    /// so a busy machine makes a caller wait but does not give it worse devices.
    ///
    /// # Errors
    ///
    /// Returns [`Error::TooFew`] if `candidates` has fewer than `count` different devices, and
    /// [`Error::Lease`] if the folder or a lock file cannot be used.
    pub fn try_acquire(
        &self,
        candidates: &[Gpu],
        count: usize,
        sharing: Sharing,
    ) -> Result<Option<Lease>, Error> {
        let mut seen = HashSet::new();
        let offered: Vec<_> = candidates.iter().filter(|gpu| seen.insert(gpu.id())).collect();
        if count > offered.len() {
            return Err(Error::TooFew { wanted: count, offered: offered.len() });
        }
        if count == 0 {
            return Ok(Some(Lease { gpus: Vec::new(), _locks: Vec::new() }));
        }
        let _folder_lock =
            self.lock_folder().map_err(|cause| Error::Lease { path: self.dir.clone(), cause })?;
        for mut pool in pools(&offered, count) {
            // Cards come before built-in graphics, and idle devices before shared ones.
            pool.sort_by_cached_key(|gpu| (gpu.integrated, !self.is_idle(gpu)));
            let mut taken = Vec::new();
            for gpu in pool {
                let Some(lock) = self.lock(gpu, sharing)? else { continue };
                taken.push((gpu.clone(), lock));
                if taken.len() == count {
                    taken.sort_by_key(|(gpu, _)| offered.iter().position(|&other| other == gpu));
                    let (gpus, locks) = taken.into_iter().unzip();
                    return Ok(Some(Lease { gpus, _locks: locks }));
                }
            }
        }
        Ok(None)
    }

    /// Locks the folder, so that two callers do not each take half of what both need.
    ///
    /// Returns `None` if the holder takes too long, as a suspended process would. It is safe to go
    /// on then, because the devices' own locks still keep leases apart.
    fn lock_folder(&self) -> io::Result<Option<Lock>> {
        if !self.dir.is_dir() {
            fs::create_dir_all(&self.dir)?;
            match fs::set_permissions(&self.dir, Permissions::from_mode(0o1777)) {
                // Another user made it at the same moment.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                result => result?,
            }
        }
        let start = Instant::now();
        loop {
            let lock = Lock::try_new(File::open(&self.dir)?, Sharing::Exclusive)?;
            if lock.is_some() || start.elapsed() > FOLDER_LOCK_TIMEOUT {
                return Ok(lock);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn is_idle(&self, gpu: &Gpu) -> bool {
        matches!(self.lock(gpu, Sharing::Exclusive), Ok(Some(_)))
    }

    fn lock(&self, gpu: &Gpu, sharing: Sharing) -> Result<Option<Lock>, Error> {
        // Older MIG UUIDs hold slashes.
        let path = self.dir.join(format!("{}.lock", gpu.id().replace('/', "_")));
        let lock = open_for_all(&path).and_then(|file| Lock::try_new(file, sharing));
        lock.map_err(|cause| Error::Lease { path, cause })
    }
}

/// The sets from which `count` devices may be taken together: one for each architecture that has
/// enough devices, or else a single mixed set.
pub fn pools<'a>(offered: &[&'a Gpu], count: usize) -> Vec<Vec<&'a Gpu>> {
    let cards: Vec<_> = offered.iter().copied().filter(|gpu| !gpu.integrated).collect();
    let usable = if cards.len() >= count { cards } else { offered.to_vec() };
    let mut pools: Vec<Vec<&Gpu>> = Vec::new();
    for &gpu in &usable {
        let is_same_arch =
            |pool: &&mut Vec<&Gpu>| pool[0].vendor == gpu.vendor && pool[0].arch == gpu.arch;
        match pools.iter_mut().find(is_same_arch) {
            Some(pool) => pool.push(gpu),
            None => pools.push(vec![gpu]),
        }
    }
    pools.retain(|pool| pool.len() >= count);
    if pools.is_empty() { vec![usable] } else { pools }
}

/// Opens a file that may be another user's. A lock needs only reading, and Linux refuses `O_CREAT`
/// on someone else's file in a sticky folder, so creating is a step of its own.
fn open_for_all(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => {
            // The sticky bit keeps systemd from removing a file that is held but looks unused.
            let mode = if cfg!(target_os = "linux") { 0o1644 } else { 0o644 };
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// A file lock that is released when dropped.
#[derive(Debug)]
struct Lock(File);

impl Lock {
    /// Locks `file`, or returns `None` if someone else's lock is in the way.
    fn try_new(file: File, sharing: Sharing) -> io::Result<Option<Self>> {
        let attempt = match sharing {
            Sharing::Exclusive => file.try_lock(),
            Sharing::Shared => file.try_lock_shared(),
        };
        match attempt {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting briefly holds a copy.
        let _ = self.0.unlock();
    }
}
