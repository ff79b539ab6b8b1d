//! The strings that a PDF keeps outside its pages.

/// What PDFDocEncoding has from 0x80 on, where it differs from Latin-1.
const SIGNS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub(super) fn text_string(bytes: &[u8]) -> String {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0.into_owned(),
        None => bytes
            .iter()
            .map(|&byte| byte.checked_sub(0x80).and_then(|at| SIGNS.chars().nth(at.into())).unwrap_or(byte.into()))
            .collect(),
    }
}
