//! Rich Text Format. A list item's number is in the file, as text for programs that know no lists.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::block::Kind;
use super::builder::{DocumentBuilder, Flow};
use super::inline::Style;
use super::table::{self, Cell, Grid, Header};
use super::{ReadError, pictures};
use crate::text::is_listed;

const MAX_DEPTH: usize = 200;
const UNREAD: &str =
    "colortbl footer footerf footerl footerr header headerf headerl headerr nonshppict shprslt sp stylesheet";
/// Of the groups that a reader may skip, those that are read.
const READ: &str = "footnote nesttableprops shpinst shppict";
const SIGNS: [(&str, &str); 12] = [
    ("tab", " "),
    ("emdash", "—"),
    ("endash", "–"),
    ("bullet", "•"),
    ("lquote", "‘"),
    ("rquote", "’"),
    ("ldblquote", "“"),
    ("rdblquote", "”"),
    ("emspace", " "),
    ("enspace", " "),
    ("nestcell", "; "),
    ("nestrow", " "),
];

pub(super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let start = memchr::memmem::find(&bytes[..bytes.len().min(16)], br"{\rtf");
    let mut rest =
        &bytes[start.ok_or_else(|| ReadError::broken("RTF", "it holds another format; check its extension"))?..];
    let mut reader = Reader::default();
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' if reader.outer.len() == MAX_DEPTH => {
                return Err(ReadError::broken("RTF", "its groups are nested too deep"));
            }
            b'{' => reader.open_group(builder),
            b'}' if reader.close_group(builder) => return Ok(()),
            b'\\' => rest = reader.control(rest, builder),
            b'}' | b'\r' | b'\n' => {}
            _ => reader.byte(byte),
        }
    }
    Err(ReadError::broken("RTF", "it ends early"))
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Body,
    Unread,
    Fonts,
    About,
    Title,
    Picture,
}

/// What holds until the end of a group.
#[derive(Debug, Clone, Copy, Default)]
struct Group {
    part: Part,
    font: i32,
    script: Style,
    is_struck: bool,
    is_hidden: bool,
    is_bold: bool,
    in_table: bool,
    heading: Option<u8>,
    /// How many characters follow `\u` for programs that do not know it, if not one.
    substitutes: Option<usize>,
}

#[derive(Default)]
struct Reader {
    group: Group,
    outer: Vec<Group>,
    encoding: Option<&'static Encoding>,
    fonts: HashMap<i32, &'static Encoding>,
    /// Text that is not decoded yet: one of the two is empty.
    bytes: Vec<u8>,
    units: Vec<u16>,
    to_skip: usize,
    /// The flow around the open note, and the depth of its group.
    note: Option<(Flow, usize)>,
    table: Table,
}

#[derive(Default)]
struct Table {
    rows: Vec<Vec<(Column, Cell)>>,
    /// The columns of the current row, and what is known of the next column.
    columns: Vec<Column>,
    next: Column,
    cells: Vec<Cell>,
    /// The flow around the open cell, and whether all its text is bold.
    cell: Option<(Flow, bool)>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Column {
    right: i32,
    continues_left: bool,
    continues_above: bool,
}

impl Reader {
    fn byte(&mut self, byte: u8) {
        match self.to_skip.checked_sub(1) {
            Some(left) => self.to_skip = left,
            None => self.bytes.push(byte),
        }
    }

    fn open_group(&mut self, builder: &mut DocumentBuilder) {
        self.flush(builder);
        self.outer.push(self.group);
    }

    /// True at the end of the file.
    fn close_group(&mut self, builder: &mut DocumentBuilder) -> bool {
        self.flush(builder);
        if let Some((outer, _)) = self.note.take_if(|(_, depth)| *depth == self.outer.len()) {
            builder.leave_as_note(outer);
        }
        (self.group, self.to_skip) = (self.outer.pop().unwrap_or_default(), 0);
        if self.outer.is_empty() {
            self.table.write(builder);
        }
        self.outer.is_empty()
    }

    /// Acts on what follows a backslash, and gives the rest.
    fn control<'a>(&mut self, text: &'a [u8], builder: &mut DocumentBuilder) -> &'a [u8] {
        let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        if word.is_empty() {
            match text {
                [b'\'', high, low, rest @ ..] => {
                    self.byte(from_hex(&[*high, *low]).unwrap_or(b'?'));
                    return rest;
                }
                [b'*', rest @ ..] => {
                    self.flush(builder);
                    let is_read = |word: &str| {
                        rest.trim_ascii_start().get(1..).is_some_and(|rest| rest.starts_with(word.as_bytes()))
                    };
                    self.group.part = if READ.split(' ').any(is_read) { self.group.part } else { Part::Unread };
                }
                [b'\n' | b'\r', ..] => self.word("par", None, builder),
                [b'~', ..] => self.byte(b' '),
                [b'_', ..] => self.byte(b'-'),
                [sign @ (b'\\' | b'{' | b'}'), ..] => self.byte(*sign),
                _ => {}
            }
            return text.get(1..).unwrap_or_default();
        }
        let digits =
            rest.iter().enumerate().take_while(|&(at, &byte)| byte.is_ascii_digit() || (at == 0 && byte == b'-'));
        let (number, rest) = rest.split_at(digits.count());
        let (number, rest) = (String::from_utf8_lossy(number).parse().ok(), rest.strip_prefix(b" ").unwrap_or(rest));
        self.word(&String::from_utf8_lossy(word), number, builder);
        rest.get(if word == b"bin" { number.unwrap_or(0).max(0) as usize } else { 0 }..).unwrap_or_default()
    }

    fn word(&mut self, word: &str, number: Option<i32>, builder: &mut DocumentBuilder) {
        // The halves of a surrogate pair come in two words.
        if word != "u" || !self.bytes.is_empty() {
            self.flush(builder);
        }
        let (group, is_on, value) = (&mut self.group, number != Some(0), number.unwrap_or(0));
        match (word, group.part) {
            (_, Part::Unread) => {}
            ("u", _) => {
                self.units.push(value as u16);
                self.to_skip = group.substitutes.unwrap_or(1);
            }
            ("uc", _) => group.substitutes = Some(value.max(0) as usize),
            ("ansicpg", _) => self.encoding = codepage::to_encoding(value as u16),
            ("f" | "deff", _) => group.font = value,
            ("fcharset", _) => self.fonts.extend(charset(value).map(|encoding| (group.font, encoding))),
            ("fonttbl", _) => group.part = Part::Fonts,
            ("info", _) => group.part = Part::About,
            ("title", Part::About) => group.part = Part::Title,
            ("pict", _) => group.part = Part::Picture,
            (_, Part::Body) if is_listed(UNREAD, word) => group.part = Part::Unread,
            ("plain", _) => (group.script, group.is_struck, group.is_hidden, group.is_bold) = Default::default(),
            ("pard", _) => (group.in_table, group.heading) = (false, None),
            ("super", _) => group.script = Style::Raised,
            ("sub", _) => group.script = Style::Lowered,
            ("nosupersub", _) => group.script = Style::Plain,
            ("up" | "dn", _) if !is_on => group.script = Style::Plain,
            ("strike" | "striked", _) => group.is_struck = is_on,
            ("v" | "deleted", _) => group.is_hidden = is_on,
            ("b", _) => group.is_bold = is_on,
            ("intbl", _) => group.in_table = true,
            ("outlinelevel", _) => group.heading = u8::try_from(value).ok().filter(|&level| level < 9),
            (_, Part::Body) => self.structure(word, value, builder),
            _ => {}
        }
    }

    fn structure(&mut self, word: &str, value: i32, builder: &mut DocumentBuilder) {
        let table = &mut self.table;
        match word {
            "par" | "sect" | "page" => builder.end(),
            "line" => builder.line_break(),
            "footnote" if self.note.is_none() => self.note = Some((builder.enter(), self.outer.len())),
            "object" | "mmath" => builder.warnings.push("an embedded object was not read".into()),
            "nesttableprops" => self.group.part = Part::Unread,
            "trowd" => table.columns.clear(),
            "clmrg" => table.next.continues_left = true,
            "clvmrg" => table.next.continues_above = true,
            "cellx" => table.columns.push(Column { right: value, ..std::mem::take(&mut table.next) }),
            "cell" if self.note.is_none() => table.end_cell(builder),
            "row" => table.rows.push(table.columns.iter().copied().zip(table.cells.drain(..)).collect()),
            _ => SIGNS.iter().filter(|(name, _)| *name == word).for_each(|(_, sign)| self.write(sign, builder)),
        }
    }

    fn flush(&mut self, builder: &mut DocumentBuilder) {
        if self.bytes.is_empty() && self.units.is_empty() {
            return;
        }
        let (bytes, units) = (std::mem::take(&mut self.bytes), std::mem::take(&mut self.units));
        let encoding = self.fonts.get(&self.group.font).copied().or(self.encoding).unwrap_or(WINDOWS_1252);
        let text = || String::from_utf16_lossy(&units) + &encoding.decode_without_bom_handling(&bytes).0;
        match self.group.part {
            Part::Body if !self.group.is_hidden => self.write(&text(), builder),
            Part::Title => builder.stated_title(&text()),
            Part::Picture if !bytes.trim_ascii().is_empty() => {
                pictures::read_figure(&bytes.trim_ascii().chunks(2).filter_map(from_hex).collect::<Vec<_>>(), builder);
            }
            _ => {}
        }
    }

    fn write(&mut self, text: &str, builder: &mut DocumentBuilder) {
        let Group { script, is_struck, is_bold, in_table, heading, .. } = self.group;
        if self.note.is_some() {
        } else if in_table || !self.table.columns.is_empty() && self.table.is_in_row() {
            self.table.cell.get_or_insert_with(|| (builder.enter(), true)).1 &= is_bold;
        } else if !text.trim().is_empty() {
            self.table.write(builder);
            heading.into_iter().for_each(|level| builder.set_kind(Kind::Heading(level + 1)));
        }
        builder.restyle(if is_struck { Style::Struck } else { script });
        builder.text(text);
    }
}

impl Table {
    fn is_in_row(&self) -> bool {
        self.rows.is_empty() || (1..self.columns.len()).contains(&self.cells.len())
    }

    fn end_cell(&mut self, builder: &mut DocumentBuilder) {
        let cell = self.cell.take().map(|(outer, is_bold)| Cell::of(builder.leave_as_line(outer), is_bold));
        self.cells.push(cell.unwrap_or_default());
    }

    /// A row says only where each cell ends, so the columns are all the places where one does.
    fn write(&mut self, builder: &mut DocumentBuilder) {
        let Self { rows, cells, cell, .. } = std::mem::take(self);
        cell.into_iter().for_each(|(outer, _)| builder.leave_as_aside(outer));
        let mut edges: Vec<_> = rows.iter().flatten().map(|(column, _)| column.right).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut grid = Grid::default();
        for row in rows {
            grid.next_row();
            let mut start = 0;
            for run in row.chunk_by(|_, (column, _)| column.continues_left) {
                let end = edges.partition_point(|&edge| edge <= run[run.len() - 1].0.right).max(start + 1);
                match &run[0] {
                    (Column { continues_above: true, .. }, _) => grid.continue_above(end - start),
                    (_, cell) => grid.push(cell.clone(), 1, end - start),
                }
                start = end;
            }
        }
        if grid.height() > 0 {
            table::read(&grid, Header::Likely, builder);
        }
        cells.iter().for_each(|cell| builder.block(Kind::Paragraph, &cell.text));
    }
}

fn from_hex(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// The encoding of a font's character set, unless that is the file's own.
fn charset(number: i32) -> Option<&'static Encoding> {
    let pages = [
        (77, 10000),
        (128, 932),
        (129, 949),
        (134, 936),
        (136, 950),
        (161, 1253),
        (162, 1254),
        (163, 1258),
        (177, 1255),
        (178, 1256),
        (186, 1257),
        (204, 1251),
        (222, 874),
        (238, 1250),
    ];
    codepage::to_encoding(pages.iter().find(|(charset, _)| *charset == number)?.1)
}
