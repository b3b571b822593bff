//! Text for people. What comes from users, files or servers is shown, and never obeyed by the terminal.

use std::borrow::Cow;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use eskadra_plan::explain::{Row, Tone};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ALARM: Style = AnsiColor::Red.on_default().bold();

pub fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Faint => FAINT,
        Tone::Good => GOOD,
        Tone::Changing => CHANGED,
        Tone::Bad => BAD,
    }
}

/// The reader of standard output has gone. That ends a command, and is no failure.
#[derive(Debug)]
pub struct ClosedPipe;

impl std::fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Escapes control characters but for newlines and tabs, and those that reorder text. JSON stays JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c != '\n' && c != '\t')
}

/// The same, for what must stay on its line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escaped(text, |_| true)
}

fn escaped(text: &str, counts: fn(char) -> bool) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| (c.is_control() && counts(c)) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// Lines that are safe to print, some of them in colour.
#[derive(Default, PartialEq)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: &str) {
        self.styled(Style::new(), text);
    }

    pub fn styled(&mut self, style: Style, text: &str) {
        self.0 += &format!("{style}{}{style:#}\n", escaped(text, |c| c != '\t'));
    }

    /// Rows in aligned columns, each in a style of its own.
    pub fn diff(&mut self, indent: &str, unified: &str) {
        for line in unified.lines() {
            let style = match line.chars().next() {
                Some('+') => GOOD,
                Some('-') => BAD,
                Some('@') => FAINT,
                _ => Style::new(),
            };
            self.styled(style, &format!("{indent}{line}"));
        }
    }

    pub fn table(&mut self, indent: &str, rows: &[(Style, Vec<String>)]) {
        let mut columns = Columns::default();
        rows.iter().for_each(|(_, cells)| columns.fit(cells));
        rows.iter().for_each(|(style, cells)| self.styled(*style, &format!("{indent}{}", columns.line(cells))));
    }

    /// The same for the rows of an explanation.
    pub fn explanation(&mut self, rows: Vec<Row>) {
        let style = |row: &Row| if row.is_heading { style_of(row.tone).bold() } else { style_of(row.tone) };
        self.table("  ", &Vec::from_iter(rows.into_iter().map(|row| (style(&row), row.cells))));
    }

    /// Colour is kept only on a terminal, and only without `NO_COLOR`.
    pub fn print(&self) -> anyhow::Result<()> {
        let mut coloured = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
        coloured.write_all(self.0.as_bytes())?;
        write(&coloured.into_inner())
    }
}

/// A page that changes. On a terminal each version takes the place of the last; elsewhere it follows it.
#[derive(Default)]
pub struct LivePage(Option<Page>);

impl LivePage {
    pub fn show(&mut self, page: Page) -> anyhow::Result<()> {
        match &self.0 {
            Some(last) if *last == page => return Ok(()),
            Some(last) => {
                let size = terminal_size::terminal_size_of(std::io::stdout())
                    .map(|(width, height)| (width.0.max(1), height.0));
                let rows = |width: u16| {
                    let text = anstream::adapter::strip_str(&last.0).to_string();
                    text.lines().map(|line| line.chars().count().div_ceil(width.into()).max(1)).sum::<usize>()
                };
                // What has scrolled off the top cannot be drawn over.
                let back = size.and_then(|(width, height)| Some(rows(width)).filter(|rows| *rows < height.into()));
                write(back.map_or("\n".to_owned(), |rows| format!("\x1b[{rows}A\x1b[J")).as_bytes())?;
            }
            None => {}
        }
        self.0.insert(page).print()
    }
}

/// Prints text that has no colour, such as JSON.
pub fn print(text: &str) -> anyhow::Result<()> {
    write(printable(text).as_bytes())
}

fn write(bytes: &[u8]) -> anyhow::Result<()> {
    match std::io::stdout().lock().write_all(bytes) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        written => Ok(written?),
    }
}

/// Prints a result. A closed pipe is no reason to fail work that is done.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line));
}

/// Prints what is meant for a person, and not for a pipe.
pub fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

/// Has the user type `word`, before something that cannot be undone. `aim` completes "To".
pub fn confirm(aim: &str, word: &str) -> anyhow::Result<()> {
    remark(&format!("To {aim}, type {word}:"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    let hint = if std::io::stdin().is_terminal() { "" } else { "; without a terminal, give --yes" };
    anyhow::ensure!(answer.trim() == word, "not confirmed, so nothing was changed{hint}");
    Ok(())
}

pub fn warn(message: &str) {
    let _ = writeln!(std::io::stderr(), "warning: {}", one_line(message));
}

/// The widths of a table's columns. They only grow, so that rows can be added while it is printed.
#[derive(Default)]
pub struct Columns(Vec<usize>);

impl Columns {
    pub fn fit(&mut self, cells: &[String]) {
        self.0.resize(self.0.len().max(cells.len()), 0);
        self.0.iter_mut().zip(cells).for_each(|(width, cell)| *width = one_line(cell).chars().count().max(*width));
    }

    pub fn line(&self, cells: &[String]) -> String {
        let padded = cells.iter().zip(&self.0).map(|(cell, width)| {
            let cell = one_line(cell);
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.chars().count())))
        });
        Vec::from_iter(padded).join("   ").trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_json_keeps_its_meaning() {
        let hostile = "a\u{1b}[2J\u{9b}\r\u{202e}\nż";
        assert_eq!(one_line(hostile), r"a\u001b[2J\u009b\u000d\u202e\u000aż");
        let json = serde_json::to_string(hostile).unwrap();
        assert_eq!(serde_json::from_str::<String>(&printable(&json)).unwrap(), hostile);
        assert!(!printable(&json).contains('\u{9b}'));
    }

    #[test]
    fn columns_align_on_what_is_shown() {
        let mut page = Page::default();
        page.table(
            "",
            &[vec!["\n", "x"], vec!["ż", "y"]].map(|row| (Style::new(), row.into_iter().map(Into::into).collect())),
        );
        assert_eq!(page.0, "\\u000a   x\nż        y\n");
    }
}
