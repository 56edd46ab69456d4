//! Publishes a folder as one build among others, and makes it the latest.
//!
//! ```text
//! upload FOLDER nightly/7 /srv/www [user@host]
//! ```
#![expect(clippy::print_stdout)]

use gantry_exec::Exec;
use gantry_publish::Destination;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [folder, build, path, host @ ..] = &args[..] else {
        return Err("usage: upload FOLDER BUILD PATH [HOST]".into());
    };
    let exec = Exec::host();
    let mut destination = Destination::folder(path);
    destination.host = host.first().cloned();
    destination.upload(&exec, folder, build)?;
    destination.link_latest(&exec, build)?;
    println!("{}", destination.location(build));
    Ok(())
}
