//! The window's icons: strokes on a 16 by 16 grid.

#[derive(Clone, Copy, PartialEq)]
pub enum Glyph {
    Alert,
    Archive,
    ArrowDown,
    ArrowLeft,
    ArrowRight,
    ArrowUp,
    Board,
    Branch,
    Chart,
    Chat,
    Check,
    ChevronLeft,
    ChevronRight,
    Clock,
    Close,
    Code,
    Columns,
    Command,
    Copy,
    Export,
    Eye,
    Flask,
    Folder,
    Image,
    Inbox,
    Info,
    Lock,
    Moon,
    More,
    Pause,
    Pencil,
    Pin,
    Play,
    Plus,
    Refresh,
    Search,
    Settings,
    Shield,
    Stages,
    Stop,
    Terminal,
    Trash,
}

impl Glyph {
    pub fn path(self) -> &'static str {
        match self {
            Self::Alert => "M8 2.2 14.3 13.3H1.7ZM8 6.5v3M8 11.4v.1",
            Self::Archive => "M2 3h12v3H2ZM3 6v7h10V6M6.5 8.7h3",
            Self::ArrowDown => "M8 3v10M4 9l4 4 4-4",
            Self::ArrowLeft => "M13 8H3M7 4 3 8l4 4",
            Self::ArrowRight => "M3 8h10M9 4l4 4-4 4",
            Self::ArrowUp => "M8 13V3M4 7l4-4 4 4",
            Self::Board => {
                "M3.5 2.5h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1ZM5.5 5v5M8 5v3M10.5 5v6"
            }
            Self::Branch => {
                "M4.5 2.5v7.7M4.5 10.2a1.7 1.7 0 1 0 .01 0M11.5 2.8a1.7 1.7 0 1 0 .01 0M11.5 6.2c0 3.5-2.5 5.3-5.3 5.7"
            }
            Self::Chart => "M2.5 2.5v11h11M5.5 11V8M8.5 11V4.5M11.5 11V6.5",
            Self::Chat => "M3.5 3h9a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1H7.5l-3 2.5V11h-1a1 1 0 0 1-1-1V4a1 1 0 0 1 1-1Z",
            Self::Check => "M3.2 8.5 6.5 11.7 12.8 4.6",
            Self::ChevronLeft => "M10 4 6 8l4 4",
            Self::ChevronRight => "M6 4l4 4-4 4",
            Self::Clock => "M8 2.2a5.8 5.8 0 1 0 .01 0M8 5v3.2l2 1.3",
            Self::Close => "M4 4l8 8M12 4l-8 8",
            Self::Code => "M5 4.7 1.8 8 5 11.3M11 4.7 14.2 8 11 11.3M9 3 7 13",
            Self::Command => "M3 4.5h10M3 8h10M3 11.5h6",
            Self::Columns => "M2 3h12v10H2ZM8 3v10",
            Self::Copy => "M5.5 5.5h8v8h-8ZM10.5 5.5v-3h-8v8h3",
            Self::Export => "M8 10V2.5M5 5.3l3-3 3 3M3 9.5v4h10v-4",
            Self::Eye => {
                "M1.5 8C3 5.2 5.2 3.7 8 3.7S13 5.2 14.5 8C13 10.8 10.8 12.3 8 12.3S3 10.8 1.5 8ZM8 6.2a1.8 1.8 0 1 0 .01 0"
            }
            Self::Flask => "M5.5 2.5h5M6.5 2.5v4L3 12.5q-.4 1 .7 1h8.6q1.1 0 .7-1l-3.5-6v-4M4.7 10h6.6",
            Self::Folder => "M2 4.2a1 1 0 0 1 1-1h3L7.7 5H13a1 1 0 0 1 1 1v5.8a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1Z",
            Self::Image => "M2.5 3h11v10h-11ZM2.5 11l3.2-3 2.8 2.5L10.5 9l3 2.5M10.5 5.9v.1",
            Self::Inbox => "M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.7h3l1-1.7H14",
            Self::Info => "M8 2.2a5.8 5.8 0 1 0 .01 0M8 7.5V11M8 5.2v.1",
            Self::Lock => "M3.5 7h9v6.5h-9ZM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
            Self::Moon => "M13.5 9.6A5.7 5.7 0 0 1 6.4 2.5a5.7 5.7 0 1 0 7.1 7.1Z",
            Self::More => "M3.5 7.5a.5.5 0 1 0 .01 0M8 7.5a.5.5 0 1 0 .01 0M12.5 7.5a.5.5 0 1 0 .01 0",
            Self::Pause => "M5.5 3.5v9M10.5 3.5v9",
            Self::Pencil => "M10.7 2.7l2.6 2.6-7.5 7.5-3.3.7.7-3.3ZM9.2 4.2l2.6 2.6",
            Self::Pin => "M5.5 2.5h5M6.3 2.5v4L4 9.7h8L9.7 6.5v-4M8 9.7V14",
            Self::Play => "M4.5 3v10l8-5Z",
            Self::Plus => "M8 3.5v9M3.5 8h9",
            Self::Refresh => "M13.2 8a5.2 5.2 0 1 1-1.8-3.9L13 5.5M13.2 2.5v3.2H10",
            Self::Search => "M7 2.5a4.5 4.5 0 1 0 .01 0M10.4 10.4l3.1 3.1",
            Self::Settings => {
                "M2.5 5h5M11 5h2.5M9.2 3.3a1.7 1.7 0 1 0 .01 0M2.5 11H5M8.5 11h5M6.8 9.3a1.7 1.7 0 1 0 .01 0"
            }
            Self::Shield => "M8 2l5 1.8V8c0 2.8-2 4.8-5 6-3-1.2-5-3.2-5-6V3.8Z",
            Self::Stages => {
                "M1.7 6.3h3.4v3.4H1.7ZM10.9 2.5h3.4v3.4h-3.4ZM10.9 10.1h3.4v3.4h-3.4ZM5.1 8H8M10.9 4.2H8v7.6h2.9"
            }
            Self::Stop => "M4.5 4.5h7v7h-7Z",
            Self::Terminal => "M2 3h12v10H2ZM4.7 6.2l2 1.8-2 1.8M8.5 10h2.7",
            Self::Trash => "M2.8 4.3h10.4M6.2 4.3V2.5h3.6v1.8M4 4.3l.6 9.2h6.8l.6-9.2",
        }
    }
}
