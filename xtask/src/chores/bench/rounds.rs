//! Times Gantry and a peer in turns, so that a drift in the machine's speed affects both alike.

use gantry_ci::anyhow::Result;

/// The seconds that Gantry and its peer took in the same round.
#[derive(Clone, Copy)]
pub struct Pair {
    pub ours: f64,
    pub peer: f64,
}

/// Runs both sides in each round. They take turns to go first, and each returns its seconds.
pub fn interleave(
    rounds: usize,
    mut time_ours: impl FnMut() -> Result<f64>,
    mut time_peer: impl FnMut() -> Result<f64>,
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    for round in 0..rounds {
        if round % 2 == 0 {
            let ours = time_ours()?;
            pairs.push(Pair { ours, peer: time_peer()? });
        } else {
            let peer = time_peer()?;
            pairs.push(Pair { ours: time_ours()?, peer });
        }
    }
    Ok(pairs)
}
