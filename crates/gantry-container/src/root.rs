//! Runs commands as the container's root, and leaves no files of root's in the user's folders.
//!
//! It lists the files that the user does not own before and after each command, and gives the new
//! ones to the user.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gantry_exec::{Cancel, Cmd, Error, Event, Exit, Output, Place, Runner, cmd};

use crate::inside::{Inside, Who, mark};
use crate::sync::lock;

/// How long finding and changing owners may take.
const CHOWN_TIMEOUT: Duration = Duration::from_secs(300);

/// Paths in the container, each ending with a NUL.
type Paths = BTreeSet<Vec<u8>>;

/// The runner for commands as root.
#[derive(Debug)]
pub(crate) struct Root {
    inside: Arc<Inside>,
    /// The mounts in which a command may leave files.
    writable: Vec<PathBuf>,
    /// Held while a command runs, so that only one does.
    running: Mutex<()>,
    /// While a command runs, the files that the user did not own before it. They keep their owners.
    foreign: Mutex<Option<Paths>>,
}

impl Root {
    pub(crate) fn new(inside: Arc<Inside>, writable: Vec<PathBuf>) -> Self {
        Self { inside, writable, running: Mutex::default(), foreign: Mutex::default() }
    }

    /// Ends the running command, if there is one, while its files can still be given back.
    pub(crate) fn finish(&self) {
        if lock(&self.foreign).is_some() {
            self.inside.end(Who::Root, &mark(Who::Root));
            self.restore_owners();
        }
    }

    /// Gives the user what the last command made. A failure is reported as a warning.
    fn restore_owners(&self) {
        let mut foreign = lock(&self.foreign);
        let Some(before) = foreign.take() else { return };
        let mut restored = self.chown_new_files(&before);
        if restored.is_err() {
            // Only the container can change the owners, so a dead one is restarted just for this.
            let restart = self.inside.engine.client(["start", &self.inside.name]);
            restored = self.inside.host.ask(restart).and_then(|_| self.chown_new_files(&before));
            self.inside.remove();
        }
        if let Err(error) = restored {
            let text = format!("files of root's may be left in the mounted folders: {error}");
            self.inside.host.emit(Event::Warning(&text));
        }
    }

    fn chown_new_files(&self, before: &Paths) -> Result<(), Error> {
        let cancel = Cancel::new().child(Some(CHOWN_TIMEOUT));
        let after = self.list_foreign_files(&cancel)?;
        let made: Vec<u8> = after.difference(before).flatten().copied().collect();
        if made.is_empty() {
            return Ok(());
        }
        let user = self.inside.engine.user_inside().to_string();
        let chown = cmd!("xargs", "-0", "chown", "-h", user).stdin(made);
        let mut said = Vec::new();
        let output = Output::Merged(&mut |bytes| said.extend_from_slice(bytes));
        if !self.inside.run(Who::Root, &chown, &cancel, output)?.success() {
            let text = format!("files of root's are left: {}", String::from_utf8_lossy(&said));
            self.inside.host.emit(Event::Warning(text.trim_end()));
        }
        Ok(())
    }

    /// The files in the writable mounts that the user does not own. The exit code of `find` is
    /// ignored, because it fails whenever a file vanishes during the search.
    fn list_foreign_files(&self, cancel: &Cancel) -> Result<Paths, Error> {
        let uid = self.inside.engine.user_inside().uid.to_string();
        let find = cmd!("find").args(&self.writable).args(["-xdev", "!", "-user", &uid, "-print0"]);
        let mut found = Vec::new();
        let output = Output::Split(&mut |bytes| found.extend_from_slice(bytes), &mut |_| {});
        self.inside.run(Who::Root, &find, cancel, output)?;
        Ok(found.split_inclusive(|&byte| byte == 0).map(<[u8]>::to_vec).collect())
    }
}

impl Runner for Root {
    fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        let _running = lock(&self.running);
        let before = self.list_foreign_files(cancel)?;
        *lock(&self.foreign) = Some(before);
        let ended = self.inside.run(Who::Root, cmd, cancel, output);
        self.restore_owners();
        ended
    }

    fn place(&self) -> Place {
        Place::Container
    }
}
