//! Tesseract: finds it, runs it, and makes lines of the words that it places.

use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::layout::{Line, Page, Word, is_right_to_left};
use super::process::supervise;
use super::{ReadError, disk::on_disk, limits::MIB};
use crate::config::Reading;

const PROGRAM: &str = "tesseract";
/// The time limit for one picture. Two tries fit in the time for which the child process may be silent.
const TIME_LIMIT: Duration = Duration::from_secs(50);
const MAX_OUTPUT_BYTES: u64 = 32 * MIB;
/// Each language costs time, so of more than these only English is used unless others are named.
const MAX_DEFAULT_LANGUAGES: usize = 4;
/// Tesseract's confidence, in per cent, from which a word is most often right.
const SURE: f64 = 70.0;
/// Below this, a line of a scan is taken for dirt or a drawing.
const LEGIBLE: f64 = 35.0;
/// The size in points that a scan's usual type is given.
const BODY_SIZE: f64 = 10.0;
const MAX_HEADING_WORDS: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Ocr {
    Ready {
        languages: String,
    },
    /// The message says what to do about it.
    Missing(String),
}

impl Default for Ocr {
    fn default() -> Self {
        Self::Missing("OCR is off; set `reading.ocr = true`".into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// A scan, which is read for its text.
    Page,
    /// A photographed page, on which a shadow may hide whole lines.
    Photograph,
    /// An illustration, which may have no text.
    Figure,
}

/// One page of a picture file.
#[derive(Default)]
pub(super) struct Recognised {
    pub page: Page,
    pub is_hard_to_read: bool,
}

impl Ocr {
    pub(super) fn find(settings: &Reading) -> Self {
        if !settings.ocr {
            return Self::default();
        }
        let Ok(list) = supervise(Command::new(PROGRAM).arg("--list-langs"), TIME_LIMIT, MIB) else {
            return Self::Missing("install Tesseract, as with `apt-get install tesseract-ocr`".into());
        };
        let list = String::from_utf8_lossy(&list);
        let installed: Vec<_> =
            list.lines().skip(1).map(str::trim).filter(|name| !matches!(*name, "osd" | "equ" | "snum")).collect();
        let mut wanted: Vec<_> = settings.ocr_languages.iter().map(String::as_str).collect();
        if wanted.is_empty() {
            wanted =
                if (1..=MAX_DEFAULT_LANGUAGES).contains(&installed.len()) { installed.clone() } else { vec!["eng"] };
        }
        match wanted.iter().find(|language| !installed.contains(language)) {
            Some(name) => Self::Missing(format!(
                "install Tesseract's language `{name}`, as with `apt-get install tesseract-ocr-{}`",
                name.replace('_', "-")
            )),
            None => Self::Ready { languages: wanted.join("+") },
        }
    }

    pub(super) fn languages(&self) -> Result<&str, &str> {
        match self {
            Self::Ready { languages } => Ok(languages),
            Self::Missing(advice) => Err(advice),
        }
    }

    pub(super) fn id(&self) -> Option<&str> {
        self.languages().ok()
    }

    /// `image` must be known to be one: Tesseract takes any other file for a list of files to read.
    pub(super) fn read(&self, image: &[u8], page: u32, subject: Subject, cache: &Cache) -> Result<Recognised, String> {
        let languages = self.languages()?;
        let page = format!("tessedit_page_number={page}");
        let attempt = |settings: &[&str]| {
            let arguments = [&["-l", languages, "-c", "tessedit_create_tsv=1", "-c", &page], settings].concat();
            let table = cache.get_or(&format!("{PROGRAM} {arguments:?}"), image, || run(image, &arguments))?;
            Ok::<_, String>(placed_words(&table))
        };
        let mut words = attempt(&["--psm", "3"])?;
        let is_text = subject != Subject::Figure;
        if subject == Subject::Photograph || (is_text && sure_share(&words) < 0.9) {
            // Finds a page that lies on its side, and evens out a photograph's shadows.
            let second = attempt(&["--psm", "1", "-c", "thresholding_method=2"]).unwrap_or_default();
            words = std::cmp::max_by_key(second, words, |words| sure_letters(words));
        }
        let least = if is_text { LEGIBLE } else { SURE };
        let is_legible = |line: &&[Placed]| {
            let has_word = line.iter().any(|word| word.text.chars().filter(|c| c.is_alphanumeric()).count() > 1);
            (has_word || is_text) && line.iter().map(|word| word.confidence).sum::<f64>() >= least * line.len() as f64
        };
        let legible: Vec<_> = words.chunk_by(|a, b| a.line == b.line).filter(is_legible).collect();
        let is_garbled =
            |line: &[Placed]| line.iter().map(|word| word.text.len()).sum::<usize>() > 20 && sure_share(line) < 0.5;
        let is_hard_to_read = is_text
            && !words.is_empty()
            && (sure_share(&words) < 0.8 || words.chunk_by(|a, b| a.line == b.line).any(is_garbled));
        let has_text = sure_letters(&words) >= if is_text { 4 } else { 12 };
        let lines = if has_text { lines(&legible) } else { Vec::new() };
        Ok(Recognised { page: Page { lines, is_scanned: true, ..Page::default() }, is_hard_to_read })
    }
}

fn run(image: &[u8], arguments: &[&str]) -> Result<String, String> {
    let run = || {
        let file = on_disk(image)?;
        let mut command = Command::new(PROGRAM);
        // Tesseract gets one thread, since several only spin while they wait for each other.
        command.arg(file.path()).arg("stdout").args(arguments).env("OMP_THREAD_LIMIT", "1");
        supervise(&mut command, TIME_LIMIT, MAX_OUTPUT_BYTES)
    };
    run().map(|table| String::from_utf8_lossy(&table).into_owned()).map_err(|error| match error {
        ReadError::TimedOut { seconds } => format!("Tesseract took longer than {seconds} s"),
        ReadError::Crashed(status) => format!("Tesseract failed ({status})"),
        other => format!("Tesseract failed: {other}"),
    })
}

/// A word with its box, in pixels.
struct Placed {
    /// The numbers of its block, paragraph and line.
    line: [u32; 3],
    centre: (f64, f64),
    width: f64,
    height: f64,
    confidence: f64,
    text: String,
}

fn placed_words(table: &str) -> Vec<Placed> {
    let word = |row: &str| {
        // A table's rules are read as bars.
        let (numbers, text) =
            row.rsplit_once('\t').filter(|(_, text)| !text.trim_matches([' ', '|', '_']).is_empty())?;
        let numbers: Vec<f64> = numbers.split('\t').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [_, _, block, paragraph, line, _, left, top, width, height, confidence] = numbers[..] else { return None };
        let (line, centre) =
            ([block, paragraph, line].map(|number| number as u32), (left + width / 2.0, top + height / 2.0));
        Some(Placed { line, centre, width, height, confidence, text: text.trim().into() })
    };
    table.lines().filter_map(word).collect()
}

fn sure_letters(words: &[Placed]) -> usize {
    let sure = words.iter().filter(|word| word.confidence >= SURE);
    sure.flat_map(|word| word.text.chars()).filter(|c| c.is_alphanumeric()).count()
}

fn sure_share(words: &[Placed]) -> f64 {
    let all = words.iter().flat_map(|word| word.text.chars()).filter(|c| c.is_alphanumeric()).count();
    sure_letters(words) as f64 / all.max(1) as f64
}

/// Turns the page until its lines are level, and scales it to the usual size of type.
fn lines(lines: &[&[Placed]]) -> Vec<Line> {
    let (across, down) = lines.iter().fold((1.0, 0.0), |(across, down), line| {
        let (first, last) = (line[0].centre, line[line.len() - 1].centre);
        let sign = if line.iter().any(|word| word.text.starts_with(is_right_to_left)) { -1.0 } else { 1.0 };
        (across + sign * (last.0 - first.0), down + sign * (last.1 - first.1))
    });
    let (sin, cos) = f64::atan2(down, across).sin_cos();
    let extent =
        |word: &Placed| if cos.abs() > sin.abs() { (word.width, word.height) } else { (word.height, word.width) };
    let slant = sin.abs().min(cos.abs());
    let height =
        |line: &[Placed]| quantile(line.iter().map(extent).map(|(w, h)| (h - w * slant).max(1.0)).collect(), 0.75);
    let usual = quantile(lines.iter().flat_map(|line| std::iter::repeat_n(height(line), line.len())).collect(), 0.5);
    let scale = 0.85 * BODY_SIZE / usual;
    let level = |line: &&[Placed]| {
        // Boxes vary with their letters and with dirt, so only a short, sure line of much larger type counts as larger.
        let is_larger = |ratio: &f64| *ratio > 1.0 && line.len() <= MAX_HEADING_WORDS && sure_share(line) > 0.9;
        let size = BODY_SIZE * Some((2.0 * height(line) / usual).floor() / 2.0).filter(is_larger).unwrap_or(1.0);
        let y = scale * quantile(line.iter().map(|word| word.centre.1 * cos - word.centre.0 * sin).collect(), 0.5);
        let word = |word: &Placed| {
            let (middle, half) = (scale * (word.centre.0 * cos + word.centre.1 * sin), scale * extent(word).0 / 2.0);
            Word { text: word.text.clone(), x: middle - half, end: middle + half, font: 0 }
        };
        Line::new(line.iter().map(word).collect(), y + 0.3 * size, size, 0.0)
    };
    lines.iter().map(level).collect()
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(1.0)
}
