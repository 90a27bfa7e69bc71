//! A link as a QR code.

use qrcode::{Color, QrCode};

/// Scanners want this many light modules all round.
const MARGIN: usize = 4;

/// Its rows, margin included, with `true` for dark. A text that is too long for a code gives none.
pub fn modules(text: &str) -> Vec<Vec<bool>> {
    let Ok(code) = QrCode::new(text) else { return Vec::new() };
    let (width, colours) = (code.width(), code.to_colors());
    let inner = |place: usize| place.checked_sub(MARGIN).filter(|place| *place < width);
    let is_dark = |x, y| inner(x).zip(inner(y)).is_some_and(|(x, y)| colours[y * width + x] == Color::Dark);
    let side = 0..width + 2 * MARGIN;
    side.clone().map(|y| side.clone().map(|x| is_dark(x, y)).collect()).collect()
}
