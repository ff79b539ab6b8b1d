//! Drops running headers, footers and page numbers.

use std::collections::{HashMap, HashSet};

use super::paragraphs::Style;
use super::{Line, page::Page};

/// What makes a line at the top or bottom of a page the same as one on another page.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Text(String),
    /// A number in the line, less the page's position in the file.
    PageOffset(i64),
}

pub(super) fn drop_running_lines(pages: &mut [Page], styles: &[Style; 2]) {
    let mut places: HashMap<(i64, Mark), Vec<(usize, usize)>> = HashMap::new();
    for (page, Page { lines, is_scanned, .. }) in pages.iter().enumerate() {
        let style = &styles[usize::from(*is_scanned)];
        let top = lines.iter().map(|line| line.y).fold(f64::MAX, f64::min);
        let bottom = lines.iter().map(|line| line.y).fold(f64::MIN, f64::max);
        let outermost = lines.iter().enumerate().filter(|(_, line)| line.y < top + 2.0 || line.y > bottom - 2.0);
        for (index, line) in outermost.filter(|(_, line)| !style.is_large(line) && !is_header_row(line, lines)).take(8)
        {
            let is_apart = |other: &Line| !(20.0..style.line_drop * 1.15).contains(&line.drop_to(other).abs());
            if !lines.iter().all(is_apart) {
                continue;
            }
            let text = line.text.trim();
            let numbers = text.split([' ', '/']).filter_map(|word| word.parse::<u32>().ok());
            let offsets = numbers.map(|number| i64::from(number) - page as i64 - 1);
            // Numbering that runs ahead of the file beside other words is more likely that of invoices or tickets.
            let offsets = offsets.filter(|&offset| offset <= 0 || !text.contains(' ')).collect::<HashSet<_>>();
            for mark in offsets.into_iter().map(Mark::PageOffset).chain([Mark::Text(text.to_owned())]) {
                places.entry((line.y.round() as i64, mark)).or_default().push((page, index));
            }
        }
    }
    let repeats = pages.len().clamp(2, 3);
    for ((_, mark), lines) in places.into_iter().filter(|(_, lines)| lines.len() >= repeats) {
        // Repeated words stay where they first appear, so that they can still be found.
        for (page, index) in lines.into_iter().skip(usize::from(matches!(mark, Mark::Text(_)))) {
            pages[page].lines[index].text.clear();
        }
    }
    pages.iter_mut().for_each(|page| page.lines.retain(|line| !line.text.is_empty()));
}

/// A table's header may open every page too.
fn is_header_row(line: &Line, lines: &[Line]) -> bool {
    line.phrases(&[]).count() > 2 && lines.iter().any(|next| (20.0..300.0).contains(&line.drop_to(next)))
}
