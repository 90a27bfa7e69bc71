//! Says what an action did, and offers to undo it.

use std::time::Duration;

use muster_protocol::Request;

use super::App;
use crate::foreign::*;

/// Also how long an approval is held back, so that its Undo is good for as long as it shows.
pub const TOAST_TIME: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Toast {
    pub tone: Tone,
    pub text: Rc<str>,
    pub undo: Option<Rc<dyn Fn()>>,
}

impl App {
    /// Shows the refusal, if it is one.
    pub fn report<T>(self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.tell(Tone::Bad, words::refusal(&refusal))).ok()
    }

    /// Anything but good news stays until it is dismissed or the screen is left.
    pub fn tell(self, tone: Tone, text: String) {
        self.show_toast(Toast { tone, text: text.into(), undo: None });
    }

    pub fn tell_done(self, text: String, undo: Option<Rc<dyn Fn()>>) {
        self.show_toast(Toast { tone: Tone::Good, text: text.into(), undo });
    }

    fn show_toast(mut self, toast: Toast) {
        self.toast.set(Some(toast.clone()));
        if toast.tone == Tone::Good {
            spawn_forever(async move {
                tokio::time::sleep(TOAST_TIME).await;
                self.toast.write().take_if(|shown| Rc::ptr_eq(&shown.text, &toast.text));
            });
        }
    }

    /// An undo that sends this to the workspace that is the current one now.
    pub fn undo_by<R: Request + Clone + 'static>(self, request: R) -> Option<Rc<dyn Fn()>> {
        let workspace = self.here();
        Some(Rc::new(move || self.send_to(workspace.clone(), request.clone())))
    }
}
