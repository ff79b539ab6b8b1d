//! Equations, from Office's markup or MathML, as they would be typed on one line: `x = (−b±√(b²−4ac))/(2a)`.

use super::inline::{Style, grouped};
use super::xml::Element;

pub(super) fn from_office(element: &Element) -> String {
    let part = |name: &str| element.child(name).map(from_office).unwrap_or_default();
    let all = |name: &'static str| element.children.iter().filter(move |child| child.name == name).map(from_office);
    let settings = element.child(&format!("{}Pr", element.name));
    let setting = |name, default| settings.and_then(|settings| settings.value(&[name])).unwrap_or(default);
    match element.name.as_str() {
        "t" => element.text.clone(),
        "del" => String::new(),
        "f" if setting("type", "") == "noBar" => format!("{} choose {}", part("num"), part("den")),
        "f" => fraction(&part("num"), &part("den")),
        "sSup" | "sSub" | "sSubSup" => scripted(&part("e"), &part("sub"), &part("sup")),
        "sPre" => scripted("", &part("sub"), &part("sup")) + &part("e"),
        "limLow" => scripted(&part("e"), &part("lim"), ""),
        "limUpp" => scripted(&part("e"), "", &part("lim")),
        "nary" => format!("{} {}", scripted(setting("chr", "∫"), &part("sub"), &part("sup")), part("e")),
        "rad" => root(&part("deg"), &part("e")),
        "func" => format!(" {} {}", part("fName"), part("e")),
        "acc" => part("e") + setting("chr", "\u{302}"),
        "bar" => grouped(&part("e")) + "\u{305}",
        "d" => {
            let inside = all("e").collect::<Vec<_>>().join(setting("sepChr", "|"));
            [setting("begChr", "("), &inside, setting("endChr", ")")].concat()
        }
        "m" => all("mr").collect::<Vec<_>>().join("; "),
        "mr" => all("e").collect::<Vec<_>>().join(", "),
        "eqArr" => all("e").collect::<Vec<_>>().join("; "),
        "oMathPara" => all("oMath").collect::<Vec<_>>().join("; "),
        _ => element.children.iter().map(from_office).collect(),
    }
}

pub(super) fn from_mathml(element: &Element) -> String {
    let parts: Vec<_> = element.children.iter().map(from_mathml).collect();
    let part = |index: usize| parts.get(index).map_or("", String::as_str);
    match element.name.as_str() {
        "annotation" | "annotation-xml" | "mphantom" => String::new(),
        "mspace" => " ".into(),
        "mfrac" => fraction(part(0), part(1)),
        "msup" | "mover" => scripted(part(0), "", part(1)),
        "msub" | "munder" => scripted(part(0), part(1), ""),
        "msubsup" | "munderover" => scripted(part(0), part(1), part(2)),
        "msqrt" => root("", &parts.concat()),
        "mroot" => root(part(1), part(0)),
        "mfenced" => format!("({})", parts.join(", ")),
        "mtable" => parts.join("; "),
        "mtr" => parts.join(", "),
        // The operators that only say "applied to" or "times" cannot be seen.
        _ if parts.is_empty() => element.text.trim().replace(|c| ('\u{2061}'..='\u{2064}').contains(&c), " "),
        _ => parts.concat(),
    }
}

/// The spaces keep it from running into its neighbours, as in `2 1/2`.
fn fraction(above: &str, below: &str) -> String {
    let group = |text: &str| match grouped(text) {
        word if word.chars().count() > 1 && word.chars().all(char::is_alphabetic) => format!("({word})"),
        other => other,
    };
    format!(" {}/{} ", group(above), group(below))
}

fn scripted(base: &str, lowered: &str, raised: &str) -> String {
    let mut text = base.trim().to_owned();
    if text.contains('/') && !text.ends_with(')') {
        text = grouped(&text);
    }
    for (style, mark, script) in [(Style::Lowered, '_', lowered.trim()), (Style::Raised, '^', raised.trim())] {
        if script.chars().all(|c| c.is_ascii_digit() || "+-−′".contains(c)) {
            text += &style.apply("", script);
        } else {
            text += &format!("{mark}{} ", grouped(script));
            text.truncate(text.len() - usize::from(style == Style::Lowered && !raised.is_empty()));
        }
    }
    text
}

fn root(degree: &str, of: &str) -> String {
    format!(" {}√({})", Style::Raised.apply("", degree), of.trim())
}
