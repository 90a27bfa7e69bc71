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
    /// Later good news does not take its place.
    stays: bool,
}

impl App {
    /// Shows the refusal, if it is one.
    pub fn report<T>(self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.tell(Tone::Bad, words::refusal(&refusal))).ok()
    }

    /// Anything but good news stays until it is dismissed or the screen is left.
    pub fn tell(self, tone: Tone, text: String) {
        self.show_toast(Toast { tone, text: text.into(), undo: None, stays: tone != Tone::Good });
    }

    pub fn tell_done(self, text: String, undo: Option<Rc<dyn Fn()>>) {
        self.show_toast(Toast { tone: Tone::Good, text: text.into(), undo, stays: false });
    }

    /// For what is held back: its Undo shows for all of `TOAST_TIME`, whatever is done meanwhile.
    pub fn tell_held(self, text: String, undo: Rc<dyn Fn()>) {
        self.show_toast(Toast { tone: Tone::Good, text: text.into(), undo: Some(undo), stays: true });
    }

    fn show_toast(mut self, toast: Toast) {
        let is_replaced = |shown: &Toast| !shown.stays || (shown.tone != Tone::Good && shown.text == toast.text);
        self.toasts.write().retain(|shown| !is_replaced(shown));
        self.toasts.push(toast.clone());
        if toast.tone == Tone::Good {
            spawn_forever(async move {
                tokio::time::sleep(TOAST_TIME).await;
                self.dismiss(&toast);
            });
        }
    }

    pub fn dismiss(mut self, toast: &Toast) {
        self.toasts.write().retain(|shown| !Rc::ptr_eq(&shown.text, &toast.text));
    }

    /// Whether there was any.
    pub fn dismiss_bad_news(mut self) -> bool {
        let had_any = self.toasts.peek().iter().any(|toast| toast.tone != Tone::Good);
        self.toasts.write().retain(|toast| toast.tone == Tone::Good);
        had_any
    }

    pub fn undo(self, toast: &Toast) {
        self.dismiss(toast);
        toast.undo.iter().for_each(|undo| undo());
    }

    /// An undo that sends this to the workspace that is the current one now.
    pub fn undo_by<R: Request + Clone + 'static>(self, request: R) -> Option<Rc<dyn Fn()>> {
        let workspace = self.here();
        Some(Rc::new(move || self.send_to(workspace.clone(), request.clone())))
    }
}
