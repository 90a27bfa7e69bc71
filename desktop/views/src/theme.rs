//! The themes that the window can be drawn in.

/// A style sheet that goes by the attribute `data-theme`.
pub const COLOURS: &str = include_str!("themes.css");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theme {
    Light,
    Dark,
    Dracula,
    TokyoNight,
}

impl Theme {
    /// Each value of `[desktop] theme`, with its name on screen.
    pub const CHOICES: [(&str, &str); 5] = [
        ("system", "Follow the system"),
        ("light", "Light"),
        ("dark", "Dark"),
        ("dracula", "Dracula"),
        ("tokyo-night", "Tokyo Night"),
    ];

    pub fn chosen(setting: &str, system_is_dark: bool) -> Self {
        let named = [Self::Light, Self::Dark, Self::Dracula, Self::TokyoNight].into_iter().find(|t| t.id() == setting);
        named.unwrap_or(if system_is_dark { Self::Dark } else { Self::Light })
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Light => "light",
            Self::Dark => "dark",
            Self::Dracula => "dracula",
            Self::TokyoNight => "tokyo-night",
        }
    }
}
