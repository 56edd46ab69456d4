//! Paths of the machine that runs a stage, worked out as text and without the disk.
//!
//! A path is absolute, or else starts at the checkout, which is the empty path. It has no `.`,
//! no `..` and no slash at its end.

/// The path that `path` names from the folder `from`. Returns `None` if it leads out of the checkout.
pub(crate) fn join(from: &str, path: &str) -> Option<String> {
    let from = if path.starts_with('/') { "/" } else { from };
    let mut names = Vec::new();
    for name in from.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    let root = if from.starts_with('/') { "/" } else { "" };
    Some(format!("{root}{}", names.join("/")))
}

/// The rest of `path` below `folder`, which is empty if they are the same.
pub(crate) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() {
        return (!path.starts_with('/')).then_some(path);
    }
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() || folder == "/" { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether `path` is `folder` or lies in it.
pub(crate) fn holds(folder: &str, path: &str) -> bool {
    below(folder, path).is_some()
}

pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
