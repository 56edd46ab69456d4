//! Shows a run in a terminal or a CI log.
//!
//! [`View`] shows it as it happens, and [`summary`] when it has ended. Neither decides a verdict or
//! writes a file.

mod live;
pub(crate) mod measures;
mod plain;
pub(crate) mod plan;
pub(crate) mod screen;
pub(crate) mod summary;
pub(crate) mod text;
pub(crate) mod times;

use std::sync::{Arc, Mutex, PoisonError};

use gantry_pipeline::Update;

use self::live::Live;
use self::plain::Plain;
pub(crate) use self::screen::{Screen, Tone};

/// Shows a run as it happens. Clones share one display.
#[derive(Clone)]
pub(crate) struct View(Arc<Mutex<Style>>);

enum Style {
    Plain(Plain),
    Live(Live),
}

impl View {
    /// Creates the view for a run of `stages` stages.
    ///
    /// A terminal gets one line for each running stage, redrawn in place. A pipe, a CI log or
    /// `verbose` gets every line of output.
    pub(crate) fn new(screen: Screen, verbose: bool, stages: usize) -> Self {
        if verbose || !screen.can_redraw() {
            return Self::with_style(Style::Plain(Plain::new(screen, stages)));
        }
        let view = Self::with_style(Style::Live(Live::new(screen, stages)));
        // The drawing thread ends when the last clone of the view is dropped.
        let weak = Arc::downgrade(&view.0);
        std::thread::spawn(move || {
            while let Some(style) = weak.upgrade() {
                Self(style).with_live(Live::draw);
                std::thread::sleep(live::FRAME);
            }
        });
        view
    }

    fn with_style(style: Style) -> Self {
        Self(Arc::new(Mutex::new(style)))
    }

    /// Shows an update from `stage`.
    pub(crate) fn update(&self, stage: &str, update: Update<'_>) {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Style::Plain(plain) => plain.update(stage, update),
            Style::Live(live) => live.update(stage, update),
        }
    }

    /// Shows a message about the whole run.
    pub(crate) fn notice(&self, text: &str) {
        self.update("", Update::Notice(text));
    }

    /// Leaves the screen ready for the summary.
    pub(crate) fn close(&self) {
        self.with_live(Live::close);
    }

    fn with_live(&self, act: impl FnOnce(&mut Live)) {
        if let Style::Live(live) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            act(live);
        }
    }
}
