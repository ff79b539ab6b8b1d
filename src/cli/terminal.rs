//! Writing to the terminal.

/// Writes a line to standard output. Unlike `println!`, it survives a closed pipe and disarms escape codes.
pub(super) fn say(line: impl std::fmt::Display) -> std::io::Result<()> {
    use std::io::Write;
    writeln!(std::io::stdout(), "{}", printable(&line.to_string()))
}

/// Text from documents and models must not be able to drive the terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
