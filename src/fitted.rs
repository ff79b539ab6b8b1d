//! Constants that were fitted on data. `benches/fit.py` fits them again, and tries other values through `eval --trial`.

use std::{path::Path, str::FromStr, sync::OnceLock};

static TRIALS: OnceLock<Vec<Trial>> = OnceLock::new();

/// Declares fitted constants, which are read as `*NAME`. `benches/fit.py` finds them by their lines, `NAME = 0.5;`.
macro_rules! fitted {
    ($($(#[$doc:meta])* $name:ident = $value:literal;)+) => {$(
        $(#[$doc])*
        static $name: std::sync::LazyLock<f32> =
            std::sync::LazyLock::new(|| $crate::fitted::trial(file!(), stringify!($name)).unwrap_or($value));
    )+};
}
pub(crate) use fitted;

/// Another value for one constant, written as `choice.GOOD=0.35`.
#[derive(Debug, Clone)]
pub(crate) struct Trial {
    file_stem: String,
    name: String,
    value: f32,
}

impl FromStr for Trial {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (constant, value) = text.split_once('=')?;
            let (file_stem, name) = constant.split_once('.')?;
            let value = value.parse().ok().filter(|value: &f32| value.is_finite())?;
            Some(Self { file_stem: file_stem.into(), name: name.into(), value })
        };
        parse().ok_or("write it as FILE.CONSTANT=NUMBER")
    }
}

/// Call before any constant is read, since each keeps its first value.
pub(crate) fn set_trials(trials: Vec<Trial>) {
    TRIALS.get_or_init(|| trials);
}

pub(crate) fn trial(file: &str, name: &str) -> Option<f32> {
    let stem = Path::new(file).file_stem()?;
    TRIALS.get()?.iter().find(|trial| *trial.file_stem == *stem && trial.name == name).map(|trial| trial.value)
}
