//! Decides which card a configuration models, and knows the clocks of common cards.

/// These start a suffix of a configuration's name, such as an option or a build.
const SUFFIX_SEPARATORS: [char; 2] = ['-', '~'];

/// Pairs a configuration with a card, where their names do not match or the clock is not known.
#[derive(Clone, Debug)]
pub struct Card {
    config: String,
    device: String,
    mhz: Option<f64>,
}

impl Card {
    /// Says that `config` models the card whose name contains the words of `device`.
    ///
    /// It also covers configurations that extend `config`, as `GTX480-PTXPLUS` extends `GTX480`.
    pub fn new(config: impl Into<String>, device: impl Into<String>) -> Self {
        Self { config: config.into(), device: device.into(), mhz: None }
    }

    /// Sets the clock rate, which turns the card's durations into cycles.
    #[must_use]
    pub fn mhz(self, mhz: f64) -> Self {
        Self { mhz: Some(mhz), ..self }
    }

    fn applies_to(&self, config: &str) -> bool {
        let Some(rest) = config.strip_prefix(&self.config) else { return false };
        rest.is_empty() || rest.starts_with(SUFFIX_SEPARATORS)
    }
}

/// What converts a card's measurements and the simulator's into comparable cycles.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub(super) mhz: Option<f64>,
    pub(super) multiprocessors: Option<f64>,
    /// The card's cycles per simulated cycle. Fermi's cores run at twice the modelled clock.
    pub(super) ratio: f64,
}

struct KnownCard {
    model: &'static str,
    mhz: f64,
    multiprocessors: Option<f64>,
}

const KNOWN_CARDS: [KnownCard; 8] = [
    KnownCard { model: "GTX 480", mhz: 1400.0, multiprocessors: None },
    KnownCard { model: "TITAN V", mhz: 1200.0, multiprocessors: None },
    KnownCard { model: "TITAN X", mhz: 1417.0, multiprocessors: None },
    KnownCard { model: "P100", mhz: 1480.0, multiprocessors: None },
    KnownCard { model: "1080 Ti", mhz: 1480.0, multiprocessors: None },
    KnownCard { model: "GV100", mhz: 1132.0, multiprocessors: Some(80.0) },
    KnownCard { model: "V100", mhz: 1455.0, multiprocessors: Some(80.0) },
    KnownCard { model: "GTX TITAN", mhz: 837.0, multiprocessors: Some(14.0) },
];

/// Configurations whose name does not spell their card, each with a card that it models.
const ALIASES: [(&str, &str); 3] = [("QV100", "GV100"), ("QV100", "V100"), ("TITANK", "GTX TITAN")];

/// Returns the card's clock if `config` models `device`. A device without a name matches any.
pub(super) fn clock_if_modelled(
    config: &str,
    device: Option<&str>,
    cards: &[Card],
) -> Option<Clock> {
    let card = cards.iter().find(|card| card.applies_to(config));
    let models = match card {
        Some(card) => vec![card.device.as_str()],
        None => default_models(config),
    };
    let device = match device {
        Some(device) if models.iter().any(|model| is_model(device, model)) => device,
        Some(_) => return None,
        None if models.len() == 1 => models[0],
        // A guess between several models would be a guess at the clock.
        None => "",
    };

    let known = KNOWN_CARDS.iter().find(|known| is_model(device, known.model));
    let given_mhz = card.and_then(|card| card.mhz);
    Some(Clock {
        mhz: given_mhz.or(known.map(|known| known.mhz)),
        multiprocessors: known.and_then(|known| known.multiprocessors),
        ratio: if is_model(device, "GTX 480") { 2.0 } else { 1.0 },
    })
}

/// The models that a configuration may stand for, going by its name alone.
fn default_models(config: &str) -> Vec<&str> {
    let base = config.split(SUFFIX_SEPARATORS).next().unwrap_or(config);
    let mut models = Vec::new();
    for (alias, model) in ALIASES {
        if alias == base {
            models.push(model);
        }
    }
    models.push(base);
    models
}

/// Whether consecutive whole words of `device` spell `model`.
///
/// "TITAN V" is the model `TITANV`, but "GV100" is not the model `V100`.
fn is_model(device: &str, model: &str) -> bool {
    let words = uppercase_words(device);
    let model = uppercase_words(model).concat();
    (1..=words.len()).any(|count| words.windows(count).any(|window| window.concat() == model))
}

fn uppercase_words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).take(16).map(str::to_uppercase).collect()
}
