//! Draws Muster's icon for the window and the tray.

use std::f64::consts::FRAC_PI_2;

use dioxus_desktop::tao::window::Icon;
use gtk::cairo::{Context, FontSlant, FontWeight, Format, ImageSurface, LineCap, LineJoin};

pub const SIDE: i32 = 64;

pub fn window_icon() -> Option<Icon> {
    let rgba = pixels(0).ok()?.into_iter().flat_map(|argb| argb.rotate_left(8).to_be_bytes());
    Icon::from_rgba(rgba.collect(), SIDE as u32, SIDE as u32).ok()
}

/// ARGB pixels of the logo, or of the number of things waiting if there are any.
pub fn pixels(waiting: usize) -> anyhow::Result<Vec<u32>> {
    let surface = ImageSurface::create(Format::ARgb32, SIDE, SIDE)?;
    draw(&Context::new(&surface)?, waiting)?;
    Ok(surface.take_data()?.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect())
}

fn draw(pen: &Context, waiting: usize) -> anyhow::Result<()> {
    pen.scale(f64::from(SIDE) / 16.0, f64::from(SIDE) / 16.0);
    for (quarter, (x, y)) in (0..).zip([(12.0, 12.0), (4.0, 12.0), (4.0, 4.0), (12.0, 4.0)]) {
        pen.arc(x, y, 4.0, f64::from(quarter) * FRAC_PI_2, f64::from(quarter + 1) * FRAC_PI_2);
    }
    let (red, green, blue) = if waiting == 0 { (0.33, 0.37, 0.85) } else { (0.80, 0.42, 0.05) };
    pen.set_source_rgb(red, green, blue);
    pen.fill()?;
    pen.set_source_rgb(1.0, 1.0, 1.0);
    if waiting == 0 {
        for (x, y) in [(4.5, 11.0), (4.5, 5.0), (8.0, 9.0), (11.5, 5.0), (11.5, 11.0)] {
            pen.line_to(x, y);
        }
        pen.set_line_width(1.6);
        pen.set_line_cap(LineCap::Round);
        pen.set_line_join(LineJoin::Round);
        return Ok(pen.stroke()?);
    }
    let number = waiting.min(99).to_string();
    pen.select_font_face("sans-serif", FontSlant::Normal, FontWeight::Bold);
    pen.set_font_size(10.5);
    let size = pen.text_extents(&number)?;
    pen.move_to(8.0 - size.width() / 2.0 - size.x_bearing(), 8.0 - size.height() / 2.0 - size.y_bearing());
    Ok(pen.show_text(&number)?)
}
