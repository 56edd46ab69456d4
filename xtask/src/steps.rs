//! Steps that several pipelines share.

use gantry_ci::prelude::*;

/// Configures, builds and tests a tree.
pub fn check(tree: Tree) -> Result<()> {
    tree.configure()?.build()?.test()?;
    Ok(())
}
