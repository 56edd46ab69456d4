//! Takes the place of `cdash` in an xtask that is built without that feature.

use anyhow::{Result, bail};
use gantry_pipeline::Request;
use gantry_pipeline::record::Run;

use crate::view::Screen;

pub(crate) enum Dashboard {}

impl Dashboard {
    pub(crate) fn of(_request: &Request) -> Result<Self> {
        bail!(
            "this xtask is built without CDash: add `features = [\"cdash\"]` to gantry-ci in its Cargo.toml"
        )
    }

    pub(crate) fn submit(&self, _run: &mut Run, _screen: Screen) {
        match *self {}
    }
}
