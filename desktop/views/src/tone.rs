//! Whether something reads as good, bad or neither. Each screen gives a tone its colour.

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Busy,
    Caution,
    Bad,
}

impl Tone {
    pub fn id(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Caution => "caution",
            Self::Bad => "bad",
        }
    }
}
