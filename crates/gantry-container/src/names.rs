//! The names and labels by which Gantry recognises its own containers and images.

pub(crate) const IMAGE_LABEL: &str = "gantry.image=built";
/// No registry serves this prefix, so a tag can never stand for somebody else's image.
pub(crate) const IMAGE_PREFIX: &str = "localhost/gantry-";
const CONTAINER_PREFIX: &str = "gantry-";

/// A new name, `gantry-STAGE-RANDOM.OWNER`. It carries the owner because Apptainer has no labels.
pub(crate) fn container_name(stage: &str, owner: &str) -> String {
    let stage = stage.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{CONTAINER_PREFIX}{stage:.40}-{:08x}.{owner}", fastrand::u32(..))
}

/// The owner in a name that [`container_name`] made.
pub(crate) fn owner_of(container: &str) -> Option<&str> {
    let (_, owner) = container.strip_prefix(CONTAINER_PREFIX)?.split_once('.')?;
    Some(owner)
}

/// The label of this user on this machine. Others may share the engine, but only this user can
/// tell whether an owner is dead.
pub(crate) fn user_label() -> String {
    let uid = rustix::process::geteuid().as_raw();
    let system = rustix::system::uname();
    format!("gantry.user={uid}@{}", system.nodename().to_string_lossy())
}
