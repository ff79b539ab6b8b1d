//! Tells from the text before a bracketed number whether it could be a citation, or is an index or data.

use super::piece::Mark;

const CODE_INDENT: usize = 4;

/// What the text before the scan position ended in.
#[derive(Debug, Default)]
pub(super) struct Lookbehind {
    pub last: char,
    last_visible: char,
    pub line_has_text: bool,
    line: Line,
    /// Whether a list item is open, so that indented text belongs to it and is no code.
    in_list: bool,
    marker: bool,
    /// The length of the word or number that it ends in.
    word: usize,
    /// Whether it ends as `print(` does.
    in_call: bool,
    /// Whether it ends in a TeX command such as `\in`, or in the spaces after one.
    after_command: bool,
    /// How many braces are open, as in JSON.
    braces: usize,
}

#[derive(Debug, Default)]
struct Line {
    indent: usize,
    /// Its first word, as far as a list item's sign could go.
    start: String,
    is_code: bool,
    has_assignment: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Apart,
    /// After a word, a colon or a comma, where an index or a list could stand as well.
    Glued,
    Data,
}

impl Lookbehind {
    pub(super) fn pass(&mut self, c: char, mark: Option<Mark>) {
        self.marker = matches!(mark, Some(Mark::Marker | Mark::Dropped)) || (self.marker && matches!(c, ' ' | ','));
        self.pass_in_line(c);
        self.line_has_text = c != '\n' && (self.line_has_text || !(c.is_whitespace() || c == '>'));
        self.in_call = c == '(' && self.word > 0;
        self.after_command = match c {
            ' ' => self.after_command,
            _ if c.is_ascii_alphabetic() && mark.is_none() => {
                self.last == '\\' || (self.after_command && self.last != ' ')
            }
            _ => false,
        };
        self.word = if c.is_ascii_alphanumeric() { self.word + 1 } else { 0 };
        if mark.is_none() {
            self.braces = match c {
                '{' => self.braces + 1,
                '}' => self.braces.saturating_sub(1),
                // An open brace in prose does not outlast its paragraph.
                '\n' if self.last == '\n' => 0,
                _ => self.braces,
            };
        }
        self.last = c;
        if !c.is_whitespace() {
            self.last_visible = c;
        }
    }

    pub(super) fn place(&self) -> Place {
        let follows = |signs: &[char]| self.line_has_text && signs.contains(&self.last_visible);
        // A letter or two is more likely a variable than a word.
        let is_variable = (1..=2).contains(&self.word) && !self.last.is_ascii_digit();
        let is_index = is_variable || self.in_call || matches!(self.last, '_' | ']' | '\\');
        let is_glued = self.word > 0 || self.last == ')' || follows(&[':', ',']);
        match () {
            () if self.marker => Place::Apart,
            () if self.line.is_code || self.after_command || (is_glued && self.line.has_assignment) => Place::Data,
            () if self.braces > 0 || is_index || follows(&['=']) || self.last_visible == '[' => Place::Data,
            () if is_glued => Place::Glued,
            () => Place::Apart,
        }
    }

    fn pass_in_line(&mut self, c: char) {
        let line = &mut self.line;
        line.has_assignment |= c == '=';
        match c {
            '\n' => *line = Line::default(),
            ' ' if line.start.is_empty() => line.indent += 1,
            '\t' if line.start.is_empty() => line.indent += CODE_INDENT,
            _ if line.start.len() < CODE_INDENT && !line.start.ends_with(' ') => {
                line.start.push(c);
                let sign = line.start.trim_start_matches(|c: char| c.is_ascii_digit());
                let is_item = matches!(sign, "- " | "* " | "+ " | ". " | ") ");
                self.in_list = is_item || (self.in_list && line.indent > 0);
                line.is_code = line.indent >= CODE_INDENT && !self.in_list;
            }
            _ => {}
        }
    }
}
