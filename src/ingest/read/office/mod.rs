//! Word, PowerPoint and Excel.

mod cells;
mod chart;
pub(super) mod docx;
mod drawing;
mod lists;
pub(super) mod pptx;
pub(super) mod xls;
pub(super) mod xlsx;

use super::inline::Style;
use super::xml::Element;

/// Whether an element such as `<b/>` is there and does not say no.
fn is_on(switch: Option<&Element>) -> bool {
    switch.is_some_and(|switch| !matches!(switch.attribute("val"), Some("0" | "false" | "off")))
}

/// The style of a run in Word or Excel. `setting` finds one of its properties.
fn run_style<'a>(setting: impl Fn(&str) -> Option<&'a Element>) -> Style {
    match setting("vertAlign").and_then(|position| position.attribute("val")) {
        _ if is_on(setting("strike")) || is_on(setting("dstrike")) => Style::Struck,
        Some("superscript") => Style::Raised,
        Some("subscript") => Style::Lowered,
        _ => Style::Plain,
    }
}
