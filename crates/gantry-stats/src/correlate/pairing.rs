//! Pairs each configuration with its cards, and each simulated launch with a measured one.

use super::card::{Card, Clock, clock_if_modelled};
use super::chart::{CHARTS, Chart};
use super::fit::{Correlation, Fit};
use super::hardware::{Apps, Hardware, Samples};
use super::metric::Metric;
use super::score::{Point, Score};
use super::simulation::{Launch, Simulation, simulations};
use crate::error::{Error, Result};
use crate::ordered::OrderedSet;
use crate::table::stats::Stats;

/// Compares per-kernel statistics, of one build or merged ones, with the cards that they model.
///
/// A configuration models the card whose name spells it (`GTX480`, "GeForce GTX 480"), unless
/// `cards` says otherwise. Kernels are paired by their position.
///
/// ```no_run
/// use gantry_stats::{Card, Hardware, Stats, correlate};
///
/// let stats = Stats::load("per-kernel.csv")?;
/// let hardware = Hardware::load("profiles", 3)?;
/// let cards = [Card::new("SM75", "RTX 2060").mhz(1365.0)];
///
/// let correlation = correlate(&stats, &hardware, &cards)?;
/// for fit in correlation.exceeding(20.0) {
///     print!("{fit}");
/// }
/// # Ok::<(), gantry_stats::Error>(())
/// ```
///
/// # Errors
///
/// Fails if `stats` was not collected per kernel, or if no simulated value has a measured one.
pub fn correlate(stats: &Stats, hardware: &Hardware, cards: &[Card]) -> Result<Correlation> {
    let titles: Vec<_> = stats.statistics().map(|block| block.title()).collect();
    let mut warnings = hardware.warnings.clone();
    let mut fits = Vec::new();
    for simulation in simulations(stats, &titles)? {
        let config = simulation.config;
        let devices = modelled_devices(config, hardware, cards);
        if devices.is_empty() {
            let known: Vec<_> = hardware.devices.keys().flatten().map(String::as_str).collect();
            let known = known.join(", ");
            warnings.push(format!(
                "{config} models none of the profiled cards ({known}); name its card"
            ));
        }
        for device in devices {
            if device.name.is_none() {
                warnings.push(format!(
                    "the profiles name no card; taking it for the one that {config} models"
                ));
            }
            let pairs = pair_launches(&simulation, &device, &mut warnings);
            fits.extend(CHARTS.iter().filter_map(|chart| fit(chart, config, &device, &pairs)));
        }
    }

    let warnings = OrderedSet::of(warnings).items;
    if fits.is_empty() {
        let cause = match warnings.len() {
            0 => "no statistic has a counterpart in the profiles".into(),
            count => warnings[..count.min(3)].join("; "),
        };
        return Err(Error::Unusable(format!("nothing to correlate: {cause}")));
    }
    fits.sort_by_key(|fit| CHARTS.iter().position(|chart| chart.name == fit.chart));
    Ok(Correlation { fits, warnings })
}

/// A profiled card that a configuration models.
struct Device<'a> {
    name: Option<&'a str>,
    apps: &'a Apps,
    clock: Clock,
}

impl Device<'_> {
    fn label(&self) -> &str {
        self.name.unwrap_or("an unnamed card")
    }
}

/// The cards that `config` models. A card without a name is used only if no named one matches.
fn modelled_devices<'a>(config: &str, hardware: &'a Hardware, cards: &[Card]) -> Vec<Device<'a>> {
    let mut devices = Vec::new();
    for (name, apps) in &hardware.devices {
        let name = name.as_deref();
        if let Some(clock) = clock_if_modelled(config, name, cards) {
            devices.push(Device { name, apps, clock });
        }
    }
    if devices.iter().any(|device| device.name.is_some()) {
        devices.retain(|device| device.name.is_some());
    }
    devices
}

/// One kernel launch, both simulated and measured.
struct Pair<'a> {
    app: &'a str,
    launch: &'a Launch<'a>,
    samples: &'a Samples,
}

/// Pairs the launches of each application by position, and warns about what cannot be used.
fn pair_launches<'a>(
    simulation: &'a Simulation,
    device: &Device<'a>,
    warnings: &mut Vec<String>,
) -> Vec<Pair<'a>> {
    let config = simulation.config;
    let card = device.label();
    let mut pairs = Vec::new();
    let mut unprofiled = Vec::new();
    for app in &simulation.apps {
        let Some(kernels) = device.apps.get(app.name) else {
            unprofiled.push(app.name);
            continue;
        };
        let simulated = app.launches.len();
        let measured = kernels.len();
        if simulated != measured {
            let fate =
                if simulated > measured { "it is left out" } else { "the first ones are paired" };
            warnings.push(format!(
                "{} has {simulated} kernels on {config} but {measured} on {card}; {fate}",
                app.name
            ));
        }
        if simulated > measured {
            continue;
        }
        for (launch, samples) in app.launches.iter().zip(kernels) {
            pairs.push(Pair { app: app.name, launch, samples });
        }
    }

    if let Some(first) = unprofiled.first() {
        let count = unprofiled.len();
        let total = simulation.apps.len();
        warnings.push(format!(
            "{card} has no profile of {count} of {total} applications, such as {first}"
        ));
    }
    let has_durations = pairs.iter().any(|pair| pair.samples.contains_key(&Metric::Duration));
    if has_durations && device.clock.mhz.is_none() {
        warnings.push(format!(
            "the clock of {card} is not known; give it with the card, to use its durations"
        ));
    }
    pairs
}

/// Scores one chart, unless no launch has its value on both sides.
fn fit(chart: &Chart, config: &str, device: &Device, pairs: &[Pair]) -> Option<Fit> {
    let points: Vec<_> = pairs.iter().filter_map(|pair| point(chart, pair, device.clock)).collect();
    if points.is_empty() {
        return None;
    }
    let per_kernel = Score::of(points);
    let per_app = per_kernel.per_app(chart.is_rate());
    Some(Fit {
        chart: chart.name.into(),
        device: device.label().into(),
        config: config.into(),
        per_kernel,
        per_app,
    })
}

fn point(chart: &Chart, pair: &Pair, clock: Clock) -> Option<Point> {
    let measured = chart.measured(pair.samples, clock)?;
    let simulated = chart.simulated(&pair.launch.values, clock)?;
    Some(Point {
        app: pair.app.to_owned(),
        kernel: Some(pair.launch.kernel.to_owned()),
        hardware: measured.mean,
        low: measured.low,
        high: measured.high,
        simulator: simulated,
    })
}
