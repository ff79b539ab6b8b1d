//! Puts a few lines that were drawn late, as text boxes and titles often are, where they stand on the page.

use super::Line;

/// The most lines that are moved together. A longer stretch is taken for a column.
const MAX_STRAY_LINES: usize = 4;
/// In font sizes, to the line under it.
const MAX_DROP: f64 = 5.0;
const MAX_LINES: usize = 2000;

pub(super) fn place_strays(lines: Vec<Line>) -> Vec<Line> {
    if lines.len() > MAX_LINES {
        return lines;
    }
    let lengths: Vec<_> = lines.chunk_by(|line, next| line.drop_to(next) > -50.0).map(<[_]>::len).collect();
    let (mut placed, mut rest) = (Vec::<Line>::new(), lines.into_iter());
    for length in lengths {
        let mut next = placed.len();
        for (index, line) in rest.by_ref().take(length).enumerate() {
            let is_stray = length <= MAX_STRAY_LINES;
            // Later lines of a stretch follow its first, and pass only what stands between them.
            while index > 0 && placed.get(next).is_some_and(|other| other.y < line.y) {
                next += 1;
            }
            if is_stray && index == 0 {
                next = place_of(&line, length == 1, &placed).unwrap_or(next);
            }
            placed.insert(next, line);
            next += 1;
        }
    }
    placed
}

fn place_of(first: &Line, is_alone: bool, placed: &[Line]) -> Option<usize> {
    let level = || placed.iter().enumerate().filter(|(_, other)| other.angle == 0.0 && first.angle == 0.0);
    let is_label = |other: &Line| first.drop_to(other).abs() < 50.0 && other.end <= first.x && other.words.len() <= 3;
    let is_under = |other: &Line| {
        other.x < first.end && first.x < other.end && (50.0..100.0 * MAX_DROP).contains(&first.drop_to(other))
    };
    let under = level().filter(|(_, other)| is_under(other)).min_by(|a, b| a.1.y.total_cmp(&b.1.y));
    let label = level().filter(|(_, other)| is_alone && is_label(other)).max_by(|a, b| a.1.end.total_cmp(&b.1.end));
    label.map(|(at, _)| at + 1).or(under.map(|(at, _)| at))
}
