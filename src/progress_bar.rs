//! Progress of long work.

use std::{
    io::IsTerminal,
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressDrawTarget, ProgressStyle};

use crate::sync::lock;

/// Work that is over sooner shows nothing.
const QUIET_START: Duration = Duration::from_millis(250);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Shows long work: as a bar on a terminal, and otherwise as a log line now and then.
pub(crate) struct ProgressBar {
    bar: indicatif::ProgressBar,
    work: &'static str,
    logged: Mutex<Instant>,
}

impl ProgressBar {
    pub(crate) fn new(work: &'static str, unit: &str) -> Self {
        let template = format!("{work} [{{bar:30}}] {{pos}}/{{len}} {unit}, {{eta}} left {{msg}}");
        let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = indicatif::ProgressBar::hidden().with_style(style.progress_chars("=> "));
        Self { bar, work, logged: Instant::now().into() }
    }

    pub(crate) fn set(&self, done: u64, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(done);
        let mut logged = lock(&self.logged);
        if !std::io::stderr().is_terminal() && logged.elapsed() >= LOG_INTERVAL {
            tracing::info!(done, total, "{} {}", self.work, self.bar.message());
            *logged = Instant::now();
        } else if self.bar.is_hidden() && self.bar.elapsed() >= QUIET_START {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    pub(crate) fn note(&self, message: String) {
        self.bar.set_message(message);
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
